-- What operators see: logins to the web page, the chart of runs, drift and the webhook's outbox.

-- token is the digest of the operator token that a login rests on, and empty for one made on the controller's machine.
-- A ticket is good for one login.
CREATE TABLE logins (
    digest BYTEA PRIMARY KEY, operator TEXT NOT NULL, token BYTEA NOT NULL, ticket BOOLEAN NOT NULL, expires_at BIGINT NOT NULL
);
CREATE TABLE activity (started_at BIGINT NOT NULL, outcome TEXT NOT NULL, runs BIGINT NOT NULL, PRIMARY KEY (started_at, outcome));
-- A row for each host whose latest completed run changed something. streaks and tasks are JSON.
CREATE TABLE drift (
    host TEXT NOT NULL, slot TEXT NOT NULL, sequence BIGINT NOT NULL, tasks TEXT NOT NULL, streaks TEXT NOT NULL, PRIMARY KEY (host, slot)
);
-- due_at is 0 once an alert has been delivered or given up.
CREATE TABLE alerts (
    id TEXT PRIMARY KEY, sequence BIGINT NOT NULL, raised_at BIGINT NOT NULL, due_at BIGINT NOT NULL, attempts BIGINT NOT NULL, body TEXT NOT NULL
);
