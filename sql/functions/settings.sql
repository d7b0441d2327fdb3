-- How mains and candidates store a group's settings. Whole, they would be three quarters of each
-- row, so the usual values are left out and the member "_usual" stands for them. Settings without
-- that member are whole, as the first release stored them.

-- Stored rows depend on these values. They must never change, even if a setting's default does.
CREATE OR REPLACE FUNCTION usual_settings() RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT '{"buffer": "64MiB", "consumer_timeout": "10s", "feed_timeout": "5s", "format": "json",
             "journal": "off", "journal_size": "1GiB", "key": null, "key_order": "rising",
             "max_tuple": "1MiB", "on_bad_tuple": "fail", "on_conflict": "fail", "period": "10s",
             "probe_failures": 3, "probe_interval": "2s", "rebalance_after": "off",
             "start_timeout": "1m", "stop_scope": "tree", "stop_signal": "TERM",
             "stop_timeout": "20s"}'::jsonb
$$;

-- Shortens each in a report's list of settings. Those that lack a usual member, as a released
-- node's do, stay whole. Equal settings give equal results, which can be compared as they are.
CREATE OR REPLACE FUNCTION shorten_settings(p_list jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (
        SELECT jsonb_agg(coalesce((
            SELECT (whole - array_agg(key) FILTER (WHERE whole->key = value)) || '{"_usual": true}'
            FROM jsonb_each(usual_settings()) HAVING bool_and(whole ? key)), whole) ORDER BY place)
        FROM jsonb_array_elements(p_list) WITH ORDINALITY s (whole, place));
END $$;

CREATE OR REPLACE FUNCTION whole_settings(p_stored jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN p_stored ? '_usual' THEN usual_settings() || (p_stored - '_usual')
                ELSE p_stored END
$$;
