-- The log is the only record of a grant: one event adds it, one marks each use, and one ends it.
CREATE INDEX events_by_grant ON events (type, detail) WHERE via = 'grant' OR type = 'grant_added' OR type = 'grant_ended';

-- No grant approves a plan that shares a likeness with one that the owner turned down, or whose outcome is unknown.
CREATE TABLE objections (
  agent_id INTEGER NOT NULL,
  likeness TEXT    NOT NULL,
  proposal INTEGER NOT NULL,
  PRIMARY KEY (agent_id, likeness, proposal)
) STRICT, WITHOUT ROWID;
INSERT INTO objections SELECT agent_id, repeat, seq FROM proposals
WHERE kind = 'plan' AND (state IN ('rejected', 'revoked', 'unknown', 'abandoned') OR digest != original_digest) AND seq IN (
  SELECT max(seq) FROM proposals WHERE kind = 'plan' AND state NOT IN ('pending', 'expired', 'withdrawn') GROUP BY agent_id, repeat
);
