-- Quicker compression for what runs write
-- depends: 0005_trace

-- migrate: apply

-- A search's passages go into both a step and a checkpoint, and Postgres's own method is slow to write.
DO $$
BEGIN
    ALTER TABLE messages ALTER content SET COMPRESSION lz4;
    ALTER TABLE steps ALTER step_details SET COMPRESSION lz4;
    ALTER TABLE checkpoints ALTER checkpoint SET COMPRESSION lz4;
    ALTER TABLE checkpoint_writes ALTER value SET COMPRESSION lz4;
    ALTER TABLE trace_entries ALTER entry SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END
$$;

-- migrate: rollback
