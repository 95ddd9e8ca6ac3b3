-- Types and statements are those that SQLite and PostgreSQL share.
-- A time is in microseconds of Unix time, and 0 is none.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
CREATE TABLE successions (position BIGINT PRIMARY KEY, document BYTEA NOT NULL, signature BYTEA NOT NULL);

CREATE TABLE hosts (
    name TEXT PRIMARY KEY, pool TEXT NOT NULL, host_key BYTEA NOT NULL, seal_key BYTEA NOT NULL,
    offline BOOLEAN NOT NULL, revoked BOOLEAN NOT NULL, enrolled_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL, version TEXT NOT NULL, skew BIGINT NOT NULL,
    boot_id TEXT NOT NULL, former_boot_id TEXT NOT NULL, cloned BOOLEAN NOT NULL,
    disabled TEXT NOT NULL -- JSON: what the host says of itself
);
CREATE TABLE disables (host TEXT PRIMARY KEY, disabled TEXT NOT NULL);
CREATE TABLE tokens (
    digest BYTEA PRIMARY KEY, host TEXT NOT NULL, pool BOOLEAN NOT NULL, replaces BOOLEAN NOT NULL,
    uses BIGINT NOT NULL, expires_at BIGINT NOT NULL
);
CREATE TABLE operators (name TEXT PRIMARY KEY, digest BYTEA NOT NULL, role TEXT NOT NULL, created_at BIGINT NOT NULL);
CREATE TABLE audit (number BIGINT PRIMARY KEY, at BIGINT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, subject TEXT NOT NULL);

CREATE TABLE releases (
    sequence BIGINT PRIMARY KEY, assignment TEXT NOT NULL, mode TEXT NOT NULL, slot TEXT NOT NULL,
    playbook TEXT NOT NULL, published_at BIGINT NOT NULL, published_by TEXT NOT NULL, restores BIGINT NOT NULL,
    once BOOLEAN NOT NULL, every BIGINT NOT NULL, not_before BIGINT NOT NULL, not_after BIGINT NOT NULL,
    expires_at BIGINT NOT NULL, wait_for BIGINT NOT NULL, -- durations are in nanoseconds
    waves BIGINT NOT NULL, open_wave BIGINT NOT NULL, opened_at BIGINT NOT NULL,
    halted TEXT NOT NULL, wave_failed BOOLEAN NOT NULL, wake_at BIGINT NOT NULL,
    gated BOOLEAN NOT NULL, skip_gates BOOLEAN NOT NULL, secret BYTEA NOT NULL
);
-- A target is a host or a pool.
CREATE TABLE manifests (
    sequence BIGINT NOT NULL, target TEXT NOT NULL, position BIGINT NOT NULL, group_names TEXT NOT NULL,
    signature BYTEA NOT NULL, document BYTEA NOT NULL, PRIMARY KEY (sequence, target)
);
-- One row for each host of a release, and one for each pool, which a new member copies.
CREATE TABLE assignments (
    host TEXT NOT NULL, sequence BIGINT NOT NULL, slot TEXT NOT NULL, target TEXT NOT NULL, pool BOOLEAN NOT NULL,
    position BIGINT NOT NULL, wave BIGINT NOT NULL, admitted BOOLEAN NOT NULL, retired BOOLEAN NOT NULL,
    summons BIGINT NOT NULL, run TEXT NOT NULL,
    -- These spare the views of a fleet from reading its past: the state and the packed figures of that run,
    -- and whether the host has reported on a newer release of the slot.
    state TEXT NOT NULL, figures BYTEA, outrun BOOLEAN NOT NULL, PRIMARY KEY (host, sequence)
);
CREATE INDEX assignments_in_force ON assignments (host, slot, sequence, target, pool, wave, admitted, run, state, figures, outrun, retired)
    WHERE NOT outrun AND NOT retired;
CREATE INDEX assignments_by_release ON assignments (sequence, wave);

CREATE TABLE release_listings (sequence BIGINT NOT NULL, listing BYTEA NOT NULL, PRIMARY KEY (sequence, listing));
CREATE TABLE listing_blobs (listing BYTEA NOT NULL, digest BYTEA NOT NULL, PRIMARY KEY (listing, digest));
CREATE INDEX releases_by_listing ON release_listings (listing);
CREATE INDEX listings_by_blob ON listing_blobs (digest);
-- A blob exists once its row does. Its chunks are written first, under the number of their upload.
CREATE TABLE blobs (digest BYTEA PRIMARY KEY, size BIGINT NOT NULL, upload BIGINT NOT NULL, touched_at BIGINT NOT NULL);
CREATE INDEX blobs_by_upload ON blobs (upload);
CREATE TABLE chunks (upload BIGINT NOT NULL, position BIGINT NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (upload, position));

CREATE TABLE runs (
    host TEXT NOT NULL, run TEXT NOT NULL, number BIGINT NOT NULL, sequence BIGINT NOT NULL,
    state TEXT NOT NULL, reason TEXT NOT NULL, exit_code BIGINT NOT NULL,
    ok BIGINT NOT NULL, changed BIGINT NOT NULL, unreachable BIGINT NOT NULL, failed BIGINT NOT NULL,
    skipped BIGINT NOT NULL, rescued BIGINT NOT NULL, ignored BIGINT NOT NULL,
    started_at BIGINT NOT NULL, ended_at BIGINT NOT NULL, received_at BIGINT NOT NULL,
    cached BOOLEAN NOT NULL, stale BOOLEAN NOT NULL,
    failures TEXT NOT NULL, changes TEXT NOT NULL, -- JSON
    size BIGINT NOT NULL, -- of its texts and its body
    PRIMARY KEY (host, run)
);
-- Bodies are apart, so that reading summaries touches none.
CREATE TABLE run_bodies (host TEXT NOT NULL, run TEXT NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (host, run));

-- What follows is sealed. A host's facts are under the empty slot.
CREATE TABLE shared (host TEXT NOT NULL, slot TEXT NOT NULL, sealed BYTEA NOT NULL, PRIMARY KEY (host, slot));
-- Each step of a release's gates has a revision, and stores the parts of their state that it changed.
-- Parts were last removed at the revision floor.
CREATE TABLE gates (sequence BIGINT PRIMARY KEY, wake_at BIGINT NOT NULL, revision BIGINT NOT NULL, floor BIGINT NOT NULL);
CREATE TABLE gate_parts (
    sequence BIGINT NOT NULL, host TEXT NOT NULL, revision BIGINT NOT NULL, sealed BYTEA NOT NULL, PRIMARY KEY (sequence, host)
);
CREATE INDEX gate_parts_by_revision ON gate_parts (sequence, revision);
CREATE TABLE plans (sequence BIGINT PRIMARY KEY, sealed BYTEA NOT NULL);
CREATE TABLE lanes (
    sequence BIGINT NOT NULL, host TEXT NOT NULL, lane BIGINT NOT NULL, run TEXT NOT NULL, number BIGINT NOT NULL,
    reply BYTEA, PRIMARY KEY (sequence, host, lane)
);

-- What operators see: logins to the web page, the chart of runs, drift and the webhook's outbox.

-- token is the digest of the operator token that a login rests on, and zero for one made on the controller's machine.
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
