"""Installing and upgrading the schema, and the rights that it takes."""

import hashlib
import re
import secrets
from pathlib import Path

import pytest
from harness import SqlError, binary, holds_for, quote_identifier, wait_for

RELEASED = {"001_tables.sql": "0537f810642b30b58003293ad1bc2bd24f8ba25b6a78319f1c89a44a04526612"}


@pytest.fixture
def role(postgres):
    """A role with no rights, whose password is its name."""
    name = f"role_{secrets.token_hex(4)}"
    postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{name}'")
    return name


def run_printed_script(cluster):
    script = cluster.cli("migrate", print=True)
    assert script.returncode == 0
    options = ["-Xq", "-v", "ON_ERROR_STOP=1", "-f", script.stdout_path, cluster.db.url]
    psql = cluster.spawn("psql", [cluster.db.server.programs / "psql", *options])
    assert (psql.wait(), psql.log) == (0, "")


def refusal(cluster, **options):
    node = cluster.serve("a", "g", ready=False, **options)
    assert node.wait() == 1
    return node.log


def test_a_role_that_owns_only_its_schema_can_lead(postgres, new_cluster, role):
    db = postgres.database(f"My-Schema {role}")
    postgres.sql(f"CREATE SCHEMA {quote_identifier(db.schema)} AUTHORIZATION {role}")
    new_cluster(db).serve("a", "g", db=db.url_for(role, role)).wait_leading("g")


def test_the_grants_that_a_refusal_names_are_enough(cluster, db, role):
    url = db.url_for(role, role)
    assert f'GRANT CREATE ON DATABASE "app" TO "{role}"' in refusal(cluster, db=url)
    run_printed_script(cluster)
    run_printed_script(cluster)
    db.sql(f"REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA {db.schema} FROM PUBLIC")
    grants = re.search(r"GRANT USAGE.*IN SCHEMA \S+ TO \S+", refusal(cluster, db=url))[0]

    # With these the role can check the schema; what it lacks shows only in a call.
    db.sql(f"GRANT USAGE ON SCHEMA {db.schema} TO {role}; GRANT SELECT ON migrations TO {role}")
    assert grants in refusal(cluster, db=url)
    doctor = cluster.cli("doctor", db=url)
    assert doctor.returncode == 1 and grants in doctor.stdout

    db.sql(grants)
    a = cluster.serve("a", "g", db=url)
    a.wait_leading("g")
    b = cluster.serve("b", "g", db=url)
    assert cluster.cli("handover", "g", db=url).returncode == 0
    b.wait_leading("g")
    assert "up to date" in cluster.cli("migrate", db=url).stdout
    assert cluster.cli("doctor", db=url).returncode == 0


@pytest.mark.parametrize("name", ['it\'s "é", \\ $file$ %I :x', "select"])
def test_any_schema_name_works(postgres, new_cluster, name):
    cluster = new_cluster(postgres.database(name))
    run_printed_script(cluster)
    proxy = cluster.proxy()
    cluster.serve("a", "g", db=proxy, path="é'\\").wait_leading("g")
    assert cluster.db.sql("SELECT path FROM leaders") == "é'\\"
    wait_for(lambda: proxy.notifications, "a notification on the node's channel")


def test_names_survive_another_encoding_and_old_string_rules(postgres, new_cluster, role):
    postgres.sql(
        f"CREATE DATABASE {role} OWNER {role} ENCODING 'LATIN1' TEMPLATE template0;"
        f"ALTER ROLE {role} SET standard_conforming_strings = off;"
        f"ALTER ROLE {role} SET default_transaction_isolation = serializable"
    )
    cluster = new_cluster(postgres.database("é\\"))
    url = cluster.db.url_for(role, role).removesuffix("app") + role
    group = "é'\\\"; --"
    cluster.serve("a", group, db=url).wait_leading(group)
    assert postgres.sql('SELECT group_name FROM "é\\".leaders', dbname=role) == group
    result = cluster.cli("status", "日本", db=url)
    assert result.returncode != 0 and "LATIN1" in result.log
    assert "LATIN1" in cluster.cli("doctor", db=url).stdout


def test_a_server_that_refuses_md5_elects_and_notifies(postgres, new_cluster, role):
    postgres.sql(f"CREATE DATABASE {role} OWNER {role}")
    postgres.sql(
        """ALTER FUNCTION md5(text) RENAME TO md5_outside_fips_mode;
        CREATE FUNCTION pg_catalog.md5(text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
            RAISE internal_error USING MESSAGE = 'could not compute MD5 hash: unsupported';
        END $$""",
        dbname=role,
    )
    cluster = new_cluster(postgres.database())
    proxy = cluster.proxy()
    url = cluster.db.via(proxy.port).url_for(role, role).removesuffix("app") + role
    cluster.serve("a", "g", db=url).wait_leading("g")
    wait_for(lambda: proxy.notifications, "a notification on the node's channel")


def test_two_schemas_in_one_database_hold_separate_elections(postgres, new_cluster):
    for name in "ab":
        new_cluster(postgres.database()).serve(name, "g").wait_leading("g")


def test_installers_that_start_together_all_succeed(cluster, db):
    commands = [cluster.start("migrate") for _ in range(8)]
    assert [command.wait() for command in commands] == [0] * 8
    assert "up to date" in cluster.cli("migrate").stdout


@pytest.mark.parametrize(
    "theirs",
    [
        "TABLE sessions (user_id int)",
        "TABLE migrations (version int)",
        "FUNCTION poll(request jsonb) RETURNS json LANGUAGE sql AS 'SELECT NULL::json'",
    ],
)
def test_somebody_elses_objects_are_left_alone(cluster, db, theirs):
    db.sql(f"CREATE SCHEMA {db.schema}; CREATE {theirs}")
    assert "not pgbaton's" in refusal(cluster)
    objects = f"SELECT count(*) FROM pg_depend WHERE refobjid = '{db.schema}'::regnamespace"
    assert db.sql(objects) == "1"


def test_a_released_migration_is_never_edited():
    for name, checksum in RELEASED.items():
        text = (Path(__file__).parents[2] / "sql/migrations" / name).read_text()
        assert hashlib.sha256(text.encode()).hexdigest() == checksum, "add a migration instead"


@pytest.mark.parametrize("closed", [False, True])
def test_an_upgrade_keeps_the_owner_and_gives_no_role_more_than_it_had(
    cluster, db, postgres, role, closed
):
    assert cluster.cli("migrate").returncode == 0
    node, reader, watcher, fencer = roles = [f"{role}_{i}" for i in range(4)]
    for name in roles:
        postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{postgres.password}'")
    postgres.sql(f"ALTER ROLE {role} SUPERUSER")
    db.sql(
        f"""GRANT USAGE ON SCHEMA {db.schema} TO {", ".join(roles)};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {db.schema} TO {node};
        GRANT SELECT ON ALL TABLES IN SCHEMA {db.schema} TO {reader};
        GRANT SELECT ON sessions TO {watcher}"""
    )
    if closed:
        db.sql(
            f"""REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA {db.schema} FROM PUBLIC;
            GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA {db.schema} TO {node}"""
        )
    as_superuser = {"PGBATON_DB": db.url_for(role, role)}
    upgrade = cluster.spawn("upgrade", [binary().with_name("later_release")], env=as_superuser)
    assert upgrade.wait() == 0

    def allowed(statement):
        for name in roles:
            try:
                db.sql(statement, user=name)
                yield name
            except SqlError as error:
                assert error.sqlstate == "42501"

    assert list(allowed("SELECT later_call()")) == [node]
    assert list(allowed("TABLE later")) == [node, reader]
    assert list(allowed("SELECT later_secret()")) == ([node] if closed else [])
    may_call = f"SELECT has_function_privilege('{fencer}', 'later_call()', 'EXECUTE')"
    assert db.sql(may_call) == ("f" if closed else "t")
    owners = f"SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = '{db.schema}'"
    assert db.sql(owners) == postgres.role


def test_a_schema_that_is_too_new_is_refused_and_never_rewritten(cluster, db):
    assert cluster.cli("migrate").returncode == 0
    db.sql("INSERT INTO migrations VALUES (1000, 1000)")
    contents = "SELECT xmin, * FROM migrations; SELECT count(*) FROM sessions"
    before = db.sql(contents)
    assert "too new" in refusal(cluster)
    for command in ("migrate", "status", "doctor"):
        result = cluster.cli(command)
        assert result.returncode == 1 and "too new" in result.log + result.stdout
    run_printed_script(cluster)
    assert db.sql(contents) == before


def test_an_upgrade_waits_for_a_long_transaction_and_deposes_nobody(cluster, db):
    a = cluster.serve("a", "g")
    epoch = a.wait_leading("g")
    b = cluster.serve("b", "g")
    reader = cluster.own(db.session())
    reader.sql("BEGIN; SELECT count(*) FROM sessions")
    upgrade = cluster.spawn("upgrade", [binary().with_name("later_release")])
    holds_for(lambda: upgrade.running and a.status("g")["epoch"] == epoch, 2.5, "the epoch")
    reader.sql("COMMIT")
    assert upgrade.wait() == 0 and upgrade.stdout.endswith(" 999\n")
    assert db.sql("SELECT count(later) FROM sessions") == "0"
    assert a.status("g")["epoch"] == epoch

    # The older program goes on working on the newer schema, also after a restart.
    a.stop()
    b.wait_leading("g")
    cluster.serve("a", "g")
    assert db.sql("SELECT max(version) FROM migrations") == "999"


def test_commands_do_not_install_the_schema(cluster, db):
    for command in ("status", "doctor"):
        result = cluster.cli(command)
        assert "not installed" in result.log + result.stdout
    assert db.sql(f"SELECT to_regnamespace('{db.schema}')") == ""


@pytest.mark.parametrize("name", [".", ".."])
def test_no_new_group_gets_a_name_that_urls_cannot_hold(cluster, db, name):
    refused = cluster.run("a", name, ["true"])
    assert refused.wait() == 2 and "no URL can address" in refused.log
    config = cluster.folder / "pgbaton.ini"
    config.write_text(f"[group {name}]\n")
    for refused in (
        cluster.serve("a", name, ready=False),
        cluster.serve("b", config=config, ready=False),
    ):
        assert refused.wait() == 2 and "no URL can address" in refused.log
    assert db.sql("SELECT count(*) FROM mains") == "0"
    db.sql(f"SET search_path = {db.schema}, pg_temp; SELECT create_groups('', '{{{name}}}')")
    assert cluster.run("a", name, ["true"]).wait() == 0
    cluster.serve("a", name).wait_leading(name)
