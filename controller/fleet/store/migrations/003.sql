-- One row for each host or pool that may serve the delegations of a release. target is whose
-- manifest it takes. While wanted is set, a requester needs it, and summons counts how often one has.
CREATE TABLE services (
    host TEXT NOT NULL, sequence BIGINT NOT NULL, target TEXT NOT NULL,
    wanted BOOLEAN NOT NULL, summons BIGINT NOT NULL, PRIMARY KEY (host, sequence)
);
CREATE INDEX services_by_release ON services (sequence);
