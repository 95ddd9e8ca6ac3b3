-- These spare the views of a fleet from reading its past. A row is outrun once its host has reported on a newer
-- release of the slot, and state is that of its run.
ALTER TABLE assignments ADD COLUMN outrun BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE assignments ADD COLUMN state TEXT NOT NULL DEFAULT '';
UPDATE assignments SET state = COALESCE((SELECT r.state FROM runs r WHERE r.host = assignments.host AND r.run = assignments.run), '');
CREATE INDEX assignments_in_force ON assignments (host, slot, sequence) WHERE NOT outrun AND NOT retired;
