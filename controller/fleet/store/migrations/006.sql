-- withdrawn_by is the release that retired the row by having the host in no play, or 0.
ALTER TABLE assignments ADD COLUMN withdrawn_by BIGINT NOT NULL DEFAULT 0;
-- One row for each standing release whose publisher has told which playbook it is. source is JSON.
CREATE TABLE sources (sequence BIGINT PRIMARY KEY, source TEXT NOT NULL);
