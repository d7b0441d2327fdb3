-- A connection keeps its plans while the tables grow from one group to thousands, faster than
-- statistics follow. So each call plans once, and only with index lookups.
DO $$
DECLARE
    v_call text;
BEGIN
    FOREACH v_call IN ARRAY ARRAY[
        'open_session', 'beat', 'poll', 'report', 'settle', 'expire_session', 'close_session',
        'show_group', 'show_leader', 'list_groups', 'handover', 'drain']
    LOOP
        EXECUTE format('ALTER FUNCTION %I(jsonb) SET plan_cache_mode = force_generic_plan '
                       'SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off '
                       'SET enable_hashjoin = off SET enable_mergejoin = off', v_call);
    END LOOP;
END $$;
