-- Usage by day, project and model
-- depends: 0004_files

-- migrate: apply

-- The run's `usage`, split by the models that did the work.
ALTER TABLE runs ADD COLUMN usage_by_model json;

-- One row for each ended run and each chat completion, until upkeep adds it to usage_days. With no
-- index and no foreign key, writing one waits for nobody.
CREATE TABLE usage_records (
    project_id integer NOT NULL,
    day date NOT NULL DEFAULT (now() AT TIME ZONE 'UTC')::date,
    is_run boolean NOT NULL,
    by_model json NOT NULL
);

-- Token counts are a back end's word, and one that overflowed would stop all adding up.
CREATE TABLE usage_days (
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    day date NOT NULL,
    model text COLLATE "C" NOT NULL,
    runs bigint NOT NULL,
    chat_completions bigint NOT NULL,
    prompt_tokens numeric NOT NULL,
    completion_tokens numeric NOT NULL,
    cached_tokens numeric NOT NULL,
    reasoning_tokens numeric NOT NULL,
    PRIMARY KEY (day, project_id, model)
);

-- Postgres refuses to look into json that has a NUL character anywhere.
CREATE FUNCTION without_nul(value json) RETURNS json LANGUAGE sql STABLE
    RETURN replace(value::text, '\u0000', '\ufffd')::json;

-- A record's share of each model. The run itself counts for the model that did most.
CREATE FUNCTION usage_lines(is_run boolean, by_model json) RETURNS TABLE (
    model text, runs integer, chat_completions integer,
    prompt_tokens numeric, completion_tokens numeric, cached_tokens numeric, reasoning_tokens numeric
) LANGUAGE sql STABLE ROWS 1 AS $$
    SELECT left(key, 256), (is_run AND place = 1)::integer, (NOT is_run)::integer,
        coalesce((value->>'prompt_tokens')::numeric, 0),
        coalesce((value->>'completion_tokens')::numeric, 0),
        coalesce((value->'prompt_token_details'->>'cached_tokens')::numeric, 0),
        coalesce((value->'completion_tokens_details'->>'reasoning_tokens')::numeric, 0)
    FROM (
        SELECT *, row_number() OVER (ORDER BY (value->>'total_tokens')::numeric DESC) AS place
        FROM json_each(without_nul(by_model))
    ) models
    WHERE place = 1 OR value->>'total_tokens' <> '0'
$$;

-- A run stops being active exactly once, and this commits with that. A run that is stored
-- already ended, as an imported one is, was never active here.
CREATE FUNCTION record_usage() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    by_model json := coalesce(NEW.usage_by_model, OLD.usage_by_model);
BEGIN
    IF by_model IS NULL THEN
        by_model := json_build_object(without_nul(OLD.settings)->>'model', coalesce(NEW.usage, OLD.usage, '{}'));
    END IF;
    INSERT INTO usage_records (project_id, is_run, by_model) VALUES (OLD.project_id, true, by_model);
    RETURN NULL;
END
$$;
CREATE TRIGGER usage_of_ended_run AFTER UPDATE OF ended_at ON runs FOR EACH ROW
    WHEN (OLD.ended_at IS NULL AND NEW.ended_at IS NOT NULL) EXECUTE FUNCTION record_usage();
CREATE TRIGGER usage_of_deleted_run AFTER DELETE ON runs FOR EACH ROW
    WHEN (OLD.ended_at IS NULL) EXECUTE FUNCTION record_usage();

-- migrate: rollback
