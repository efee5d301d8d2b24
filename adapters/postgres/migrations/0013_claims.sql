-- The key has no foreign key, since a run stays on record after its key is revoked.
ALTER TABLE agent_runs
    ADD claimed_by uuid,
    ADD key_acts boolean NOT NULL DEFAULT false;
