-- What applications may rely on.

CREATE OR REPLACE VIEW leaders AS
SELECT m.path, m.name AS group_name, s.name AS leader_id, s.url AS leader_url, g.epoch, g.since,
       s.lease_expires_at
FROM mains m
JOIN guards g ON g.group_id = m.id AND g.owner = m.owner
JOIN sessions s ON s.id = g.owner
WHERE s.ended IS NULL AND s.lease_expires_at > statement_timestamp();

-- True if `epoch` leads the group, and then no later epoch begins until this transaction has
-- ended. Otherwise raises PB001.
CREATE OR REPLACE FUNCTION fence(group_name text, epoch bigint, path text DEFAULT '')
RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    v_group bigint := (SELECT m.id FROM mains m
                       WHERE m.path = fence.path AND m.name = fence.group_name);
    v_lease_ms integer;
    v_idle_limit interval := current_setting('idle_in_transaction_session_timeout');
    v_detail text;
BEGIN
    BEGIN
        SELECT (SELECT s.lease_ms FROM sessions s WHERE s.id = g.owner AND s.ended IS NULL)
        INTO v_lease_ms
        FROM guards g
        WHERE g.group_id = v_group AND g.epoch = fence.epoch AND g.owner IS NOT NULL
        FOR KEY SHARE;
    EXCEPTION WHEN serialization_failure THEN
        -- Without a detail, the row has a newer epoch than our snapshot shows. With one, it is
        -- a conflict among the caller's own serializable transactions, for the caller to retry.
        GET STACKED DIAGNOSTICS v_detail = PG_EXCEPTION_DETAIL;
        IF v_detail <> '' THEN
            RAISE;
        END IF;
    END;
    IF v_lease_ms IS NULL THEN
        RAISE EXCEPTION 'epoch % does not lead group %', coalesce(fence.epoch::text, 'NULL'),
            quote_nullable(fence.group_name)
            USING ERRCODE = 'PB001', HINT = 'Stop this work: another node may be doing it.';
    END IF;

    -- Row locks do not show in pg_locks; this lets end_blockers() find us.
    PERFORM pg_try_advisory_xact_lock_shared('guards'::regclass::integer,
                                             (v_group % 2147483647)::integer);
    IF v_idle_limit = '0' OR v_idle_limit > milliseconds(v_lease_ms) THEN
        PERFORM set_config('idle_in_transaction_session_timeout', v_lease_ms::text, true);
    END IF;
    RETURN true;
END $$;
