ALTER TABLE hosts ADD COLUMN copies TEXT NOT NULL DEFAULT 'null'; -- JSON: where the host keeps its copies of projects
