-- An index finds a proposal's events, and another the proposals that name an attachment.
ALTER TABLE events DROP COLUMN follows;
ALTER TABLE events RENAME COLUMN attachment TO content;
CREATE INDEX events_by_proposal ON events (proposal_id) WHERE proposal_id != '';
CREATE INDEX events_by_attachment ON events (attached) WHERE type = 'attached';

-- An attachment has no digest while its chunks are being written. Chunks with no attachment are garbage.
CREATE TABLE attachments (
  id     INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused
  digest TEXT UNIQUE,
  size   INTEGER NOT NULL
) STRICT;

CREATE TABLE chunks (
  attachment INTEGER NOT NULL,
  position   INTEGER NOT NULL,
  content    BLOB    NOT NULL,
  UNIQUE (attachment, position)
) STRICT;

-- Attachments that an agent has uploaded, and not yet named in a proposal.
CREATE TABLE uploads (
  agent_id INTEGER NOT NULL,
  digest   TEXT    NOT NULL,
  charge   INTEGER NOT NULL,
  expires  INTEGER NOT NULL,
  PRIMARY KEY (agent_id, digest)
) STRICT, WITHOUT ROWID;

-- A key holds within one project.
CREATE TABLE project_keys (
  agent_id INTEGER NOT NULL,
  project  TEXT    NOT NULL,
  key      TEXT    NOT NULL,
  proposal INTEGER NOT NULL,
  PRIMARY KEY (agent_id, project, key)
) STRICT, WITHOUT ROWID;
INSERT INTO project_keys SELECT agent_id, '', key, proposal FROM request_keys;
DROP TABLE request_keys;
ALTER TABLE project_keys RENAME TO request_keys;

DROP INDEX proposals_by_request;
ALTER TABLE proposals ADD COLUMN original_event INTEGER NOT NULL DEFAULT 0;
ALTER TABLE proposals ADD COLUMN repeat   TEXT    NOT NULL DEFAULT '';
ALTER TABLE proposals ADD COLUMN project  TEXT    NOT NULL DEFAULT '';
ALTER TABLE proposals ADD COLUMN branch   TEXT    NOT NULL DEFAULT '';
ALTER TABLE proposals ADD COLUMN host     TEXT    NOT NULL DEFAULT '';
ALTER TABLE proposals ADD COLUMN charge   INTEGER NOT NULL DEFAULT 0;
ALTER TABLE proposals ADD COLUMN asker    TEXT    NOT NULL DEFAULT '';
ALTER TABLE proposals ADD COLUMN redacted INTEGER NOT NULL DEFAULT 0;
UPDATE proposals SET
  original_event = seq,
  repeat = coalesce(CASE kind WHEN 'plan' THEN plan_repeat((SELECT content FROM events WHERE seq = proposals.seq)) END, request),
  charge = CASE WHEN EXISTS (SELECT 1 FROM events WHERE proposal_id = proposals.id AND proposal_id != '' AND type = 'approved') THEN 0
    ELSE 1024 + coalesce((SELECT length(content) FROM events WHERE seq = proposals.seq), 0) END;
-- A prefix keeps the tree shallow; the query compares the rest.
CREATE INDEX proposals_by_repeat ON proposals (agent_id, substr(repeat, 1, 12));

-- Each agent's totals, so that a request costs the same however much is stored.
ALTER TABLE agents ADD COLUMN pending INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN charge  INTEGER NOT NULL DEFAULT 0;
UPDATE agents SET (pending, charge) =
  (SELECT count(*) FILTER (WHERE state = 'pending'), coalesce(sum(charge), 0) FROM proposals WHERE agent_id = agents.id);

CREATE TRIGGER count_new_proposal AFTER INSERT ON proposals BEGIN
  UPDATE agents SET pending = pending + (new.state = 'pending'), charge = charge + new.charge WHERE id = new.agent_id;
END;

CREATE TRIGGER count_changed_proposal AFTER UPDATE OF state, charge ON proposals BEGIN
  UPDATE agents SET pending = pending + (new.state = 'pending') - (old.state = 'pending'), charge = charge + new.charge - old.charge
  WHERE id = new.agent_id;
END;
