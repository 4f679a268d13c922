-- Files, uploads, vector stores, their files and batches
-- depends: 0003_search_index

-- migrate: apply

CREATE TABLE files (
    seq bigint NOT NULL DEFAULT nextval('object_seq'),
    created_at bigint NOT NULL,
    expires_at bigint,
    bytes bigint NOT NULL,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    purpose text NOT NULL,
    filename json NOT NULL,
    PRIMARY KEY (project_id, id)
);
CREATE INDEX files_in_order ON files (project_id, seq);
CREATE INDEX files_by_expiry ON files (expires_at) WHERE expires_at IS NOT NULL;

CREATE VIEW live_files AS
    SELECT * FROM files WHERE expires_at IS NULL OR expires_at > extract(epoch FROM now());

CREATE TABLE uploads (
    created_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    status text NOT NULL DEFAULT 'pending',
    settings json NOT NULL,
    PRIMARY KEY (project_id, id)
);

-- The bytes of one request. A file is its blobs in order of position. Until a file adopts it, a blob expires.
CREATE TABLE blobs (
    bytes bigint NOT NULL,
    expires_at bigint,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    position integer,
    id text COLLATE "C" PRIMARY KEY,
    upload_id text COLLATE "C",
    file_id text COLLATE "C",
    FOREIGN KEY (project_id, file_id) REFERENCES files ON DELETE CASCADE
);
CREATE INDEX blobs_of_file ON blobs (file_id, project_id, position);
CREATE INDEX blobs_of_upload ON blobs (upload_id) WHERE upload_id IS NOT NULL;
CREATE INDEX blobs_by_expiry ON blobs (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE blob_pieces (
    start bigint NOT NULL,
    project_id integer NOT NULL,
    blob_id text COLLATE "C" NOT NULL REFERENCES blobs ON DELETE CASCADE,
    data bytea NOT NULL,
    PRIMARY KEY (blob_id, start)
);
-- Most large files are compressed already.
ALTER TABLE blob_pieces ALTER data SET STORAGE EXTERNAL;

CREATE TABLE vector_stores (
    seq bigint NOT NULL DEFAULT nextval('object_seq'),
    created_at bigint NOT NULL,
    last_active_at bigint NOT NULL,
    expires_at bigint GENERATED ALWAYS AS (last_active_at + (expires_after ->> 'days')::bigint * 86400) STORED,
    -- Null once an expired store has been emptied.
    index_id bigint REFERENCES search_indexes ON DELETE SET NULL,
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    name json NOT NULL,
    description json,
    expires_after json,
    metadata json NOT NULL,
    PRIMARY KEY (project_id, id)
);
CREATE INDEX vector_stores_in_order ON vector_stores (project_id, seq);
CREATE INDEX vector_stores_by_index ON vector_stores (index_id);
CREATE INDEX vector_stores_by_expiry ON vector_stores (expires_at)
    WHERE expires_at IS NOT NULL AND index_id IS NOT NULL;

CREATE TABLE file_batches (
    created_at bigint NOT NULL,
    project_id integer NOT NULL,
    is_cancelled boolean NOT NULL DEFAULT false,
    id text COLLATE "C" NOT NULL,
    vector_store_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (project_id, id),
    FOREIGN KEY (project_id, vector_store_id) REFERENCES vector_stores ON DELETE CASCADE
);
CREATE INDEX file_batches_of_store ON file_batches (vector_store_id, project_id);

CREATE TABLE store_files (
    seq bigint NOT NULL DEFAULT nextval('object_seq'),
    created_at bigint NOT NULL,
    usage_bytes bigint NOT NULL DEFAULT 0,
    -- Set while the file is in progress. Only this job may write the outcome.
    job_id bigint,
    project_id integer NOT NULL,
    -- How often indexing began and was never heard of again.
    tries integer NOT NULL DEFAULT 0,
    max_tokens integer NOT NULL,
    overlap_tokens integer NOT NULL,
    id text COLLATE "C" NOT NULL,
    vector_store_id text COLLATE "C" NOT NULL,
    batch_ids text[] NOT NULL,
    status text NOT NULL DEFAULT 'in_progress',
    last_error json,
    attributes json NOT NULL,
    PRIMARY KEY (project_id, id, vector_store_id),
    FOREIGN KEY (project_id, id) REFERENCES files ON DELETE CASCADE,
    FOREIGN KEY (project_id, vector_store_id) REFERENCES vector_stores ON DELETE CASCADE
);
CREATE INDEX store_files_in_order ON store_files (vector_store_id, project_id, seq);
CREATE UNIQUE INDEX store_files_by_job ON store_files (job_id) WHERE job_id IS NOT NULL;

CREATE VIEW batch_files AS SELECT * FROM store_files, unnest(batch_ids) AS batch_id;

-- The counts of a store or a batch are the sums of its rows here. A writer folds the rows that nobody
-- else holds into its own, so they stay few, and no writer ever waits for another.
CREATE TABLE tallies (
    files bigint NOT NULL,
    bytes bigint NOT NULL,
    project_id integer NOT NULL,
    vector_store_id text COLLATE "C" NOT NULL,
    owner text COLLATE "C" NOT NULL,
    status text NOT NULL,
    FOREIGN KEY (project_id, vector_store_id) REFERENCES vector_stores ON DELETE CASCADE
);
CREATE INDEX tallies_by_owner ON tallies (vector_store_id, owner, project_id);

CREATE FUNCTION tally(changes tallies[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    WITH folded AS (
        DELETE FROM tallies WHERE ctid = ANY(ARRAY(
            SELECT free.ctid
            FROM (SELECT DISTINCT project_id, vector_store_id, owner FROM unnest(changes)) c, LATERAL (
                SELECT ctid FROM tallies t
                WHERE (t.project_id, t.vector_store_id, t.owner) = (c.project_id, c.vector_store_id, c.owner)
                FOR UPDATE SKIP LOCKED
            ) free
        ))
        RETURNING *
    )
    INSERT INTO tallies
    SELECT sum(files), sum(bytes), project_id, vector_store_id, owner, status
    FROM (SELECT * FROM folded UNION ALL SELECT * FROM unnest(changes)) t
    GROUP BY project_id, vector_store_id, owner, status
    HAVING (sum(files), sum(bytes)) <> (0, 0)
        AND EXISTS (SELECT FROM vector_stores s WHERE (s.project_id, s.id) = (t.project_id, t.vector_store_id));
END
$$;

CREATE FUNCTION count_store_files() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    sign integer := TG_ARGV[0];
BEGIN
    PERFORM tally(array_agg(change)) FROM (
        SELECT (sign * count(*), sign * sum(usage_bytes), project_id, vector_store_id, owner, status)::tallies
        FROM changed, unnest(batch_ids || vector_store_id) AS owner
        GROUP BY project_id, vector_store_id, owner, status
    ) AS changes (change) HAVING count(*) > 0;
    RETURN NULL;
END
$$;
CREATE TRIGGER count_inserted AFTER INSERT ON store_files REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION count_store_files('1');
CREATE TRIGGER count_updated AFTER UPDATE ON store_files REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION count_store_files('1');
CREATE TRIGGER uncount_updated AFTER UPDATE ON store_files REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION count_store_files('-1');
CREATE TRIGGER uncount_deleted AFTER DELETE ON store_files REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION count_store_files('-1');

-- A job that is locked just now stays, and finds nothing to do.
CREATE FUNCTION release_store_file() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM pgqueuer WHERE id = (SELECT id FROM pgqueuer WHERE id = OLD.job_id FOR UPDATE SKIP LOCKED);
    RETURN NULL;
END
$$;
CREATE TRIGGER indexing_ended AFTER UPDATE OF job_id OR DELETE ON store_files FOR EACH ROW
    WHEN (OLD.job_id IS NOT NULL) EXECUTE FUNCTION release_store_file();

-- These find the assistants and threads that name a deleted file or store. They read the json as text,
-- because its operators refuse a document with a NUL character anywhere in it.
CREATE FUNCTION named_ids(document json) RETURNS text[] LANGUAGE sql IMMUTABLE
    RETURN ARRAY(SELECT found[1] FROM regexp_matches(document::text, '"((?:file-|vs_)\w{1,64})"', 'g') AS found);
CREATE INDEX assistants_by_resource ON assistants USING gin (named_ids(settings))
    WHERE strpos(settings::text, '_ids":["') > 0;
CREATE INDEX threads_by_resource ON threads USING gin (named_ids(tool_resources))
    WHERE strpos(tool_resources::text, '_ids":["') > 0;

-- migrate: rollback
