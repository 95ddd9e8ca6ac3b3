-- A row for each assignment in which a host has told of pending handlers. decisions holds
-- those of operators that the host has yet to follow. Both are JSON.
CREATE TABLE pending_handlers (
    host TEXT NOT NULL, slot TEXT NOT NULL, handlers TEXT NOT NULL, decisions TEXT NOT NULL, PRIMARY KEY (host, slot)
);
