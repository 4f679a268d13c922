-- What a thread's code has made
-- depends: 0004_files

-- migrate: apply

-- A kernel holds the thread's variables only if it ran the cell that is named here.
CREATE TABLE sandboxes (
    project_id integer NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    last_cell text COLLATE "C" NOT NULL,
    PRIMARY KEY (project_id, thread_id),
    FOREIGN KEY (project_id, thread_id) REFERENCES threads ON DELETE CASCADE
);

CREATE TABLE sandbox_files (
    project_id integer NOT NULL,
    -- False once code has changed or removed it. Messages may still link to it.
    is_current boolean NOT NULL,
    file_id text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    -- Below /mnt/data. A figure has none.
    path text,
    -- The input whose place it took.
    replaces text COLLATE "C",
    PRIMARY KEY (project_id, file_id),
    FOREIGN KEY (project_id, file_id) REFERENCES files ON DELETE CASCADE,
    FOREIGN KEY (project_id, thread_id) REFERENCES sandboxes ON DELETE CASCADE
);
CREATE INDEX sandbox_files_of_thread ON sandbox_files (thread_id, project_id);

-- A deleted thread's files go too, unless something else uses them. They stay for an hour, since programs
-- delete the thread and then download or delete its files.
CREATE FUNCTION release_sandbox_file() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE files SET expires_at = extract(epoch FROM now()) + 3600
    WHERE project_id = OLD.project_id AND id = OLD.file_id
        AND NOT EXISTS (SELECT FROM store_files WHERE project_id = OLD.project_id AND id = OLD.file_id)
        AND NOT EXISTS (
            SELECT FROM threads WHERE project_id = OLD.project_id
                AND strpos(tool_resources::text, '_ids":["') > 0 AND named_ids(tool_resources) @> ARRAY[OLD.file_id COLLATE "default"]
        )
        AND NOT EXISTS (
            SELECT FROM assistants WHERE project_id = OLD.project_id
                AND strpos(settings::text, '_ids":["') > 0 AND named_ids(settings) @> ARRAY[OLD.file_id COLLATE "default"]
        );
    RETURN NULL;
END
$$;
CREATE TRIGGER sandbox_file_released AFTER DELETE ON sandbox_files FOR EACH ROW
    EXECUTE FUNCTION release_sandbox_file();

-- migrate: rollback
