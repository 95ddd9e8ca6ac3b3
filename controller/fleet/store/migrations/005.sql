-- One row for each host that is in a play with serial, so that every release of the slot counts it.
-- pattern is the play's hosts keyword.
CREATE TABLE leases (
    host TEXT NOT NULL, sequence BIGINT NOT NULL, play BIGINT NOT NULL, slot TEXT NOT NULL, pattern TEXT NOT NULL,
    PRIMARY KEY (host, sequence, play)
);
CREATE INDEX leases_by_slot ON leases (slot, sequence);
-- One row for each host that may run a release although its failure halts that.
CREATE TABLE retries (sequence BIGINT NOT NULL, host TEXT NOT NULL, PRIMARY KEY (sequence, host));
