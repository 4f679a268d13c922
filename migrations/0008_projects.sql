-- Projects' settings, their keys, and the bytes that they store
-- depends: 0004_files

-- migrate: apply

ALTER TABLE projects
    ADD created_at bigint NOT NULL DEFAULT floor(extract(epoch FROM now())),
    -- Rises with every change to the project or its keys. Processes watch the sum of these.
    ADD revision bigint NOT NULL DEFAULT 1,
    ADD storage_bytes bigint,
    ADD requests_per_minute integer,
    ADD concurrent_runs integer,
    ADD retention_days integer,
    ADD disabled boolean NOT NULL DEFAULT false,
    ADD models text[];

CREATE TABLE keys (
    seq bigint NOT NULL DEFAULT nextval('object_seq'),
    created_at bigint NOT NULL,
    rotated_at bigint,
    -- Until then, the secret from before the last rotation works too.
    former_until bigint,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    may_inspect boolean NOT NULL,
    id text COLLATE "C" PRIMARY KEY,
    name text NOT NULL,
    role text NOT NULL,
    hint text NOT NULL,
    hash bytea NOT NULL,
    former_hash bytea
);

CREATE TABLE upstream_keys (
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    backend text NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (project_id, backend)
);

CREATE FUNCTION revise_project() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.revision := OLD.revision + 1;
    RETURN NEW;
END
$$;
CREATE TRIGGER project_changed BEFORE UPDATE ON projects FOR EACH ROW EXECUTE FUNCTION revise_project();

CREATE FUNCTION touch_project() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE projects SET revision = revision WHERE id IN (OLD.project_id, NEW.project_id);
    RETURN NULL;
END
$$;
CREATE TRIGGER key_changed AFTER INSERT OR UPDATE OR DELETE ON keys FOR EACH ROW
    EXECUTE FUNCTION touch_project();
CREATE TRIGGER upstream_key_changed AFTER INSERT OR UPDATE OR DELETE ON upstream_keys FOR EACH ROW
    EXECUTE FUNCTION touch_project();

-- The bytes of a project's blobs are the sum of its rows here. As with `tallies`, a writer folds the rows
-- that nobody else holds into its own.
CREATE TABLE storage_tallies (
    bytes bigint NOT NULL,
    project_id integer NOT NULL
);
CREATE INDEX storage_tallies_of_project ON storage_tallies (project_id);
INSERT INTO storage_tallies SELECT sum(bytes), project_id FROM blobs GROUP BY project_id;

CREATE FUNCTION count_blob() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    project integer := coalesce(NEW.project_id, OLD.project_id);
BEGIN
    WITH folded AS (
        DELETE FROM storage_tallies WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM storage_tallies WHERE project_id = project FOR UPDATE SKIP LOCKED
        ))
        RETURNING bytes
    )
    INSERT INTO storage_tallies
    SELECT coalesce(sum(bytes), 0) + coalesce(NEW.bytes, 0) - coalesce(OLD.bytes, 0), project FROM folded;
    RETURN NULL;
END
$$;
CREATE TRIGGER blob_resized AFTER INSERT OR UPDATE OF bytes OR DELETE ON blobs FOR EACH ROW
    EXECUTE FUNCTION count_blob();

-- migrate: rollback
