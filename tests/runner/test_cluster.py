"""Several machines on one real PostgreSQL: here, processes with homes of their own."""

import signal
import subprocess

import pytest

from mendloop.cases import store as cases
from mendloop.fix.advance import advance
from mendloop.kernel import files
from mendloop.kernel.progress import Progress
from tests.support import cli, journey, tools
from tests.support.fleet import Fleet
from tests.support.journey_fixtures import Scene

pytestmark = pytest.mark.postgres


@pytest.fixture
def shared(postgres_url, monkeypatch):
    from mendloop.kernel.store import Store

    monkeypatch.setenv("MENDLOOP_DATABASE_URL", postgres_url)
    store = Store.open()
    yield store
    store.close()


@pytest.fixture
def quick_world():
    """Other tests hold these same requests to GitHub's contract."""
    from tests.support.github.server import FakeGitHub
    from tests.support.github.world import GitHubWorld

    with FakeGitHub(validate=False) as hub, GitHubWorld(hub) as world:
        yield world


def test_an_unpublished_commit_outlives_the_machine_that_made_it(github_world, agent, shared, home):
    scene = Scene(github_world, agent).set_up()
    shown = scene.fix(status=3)
    files.remove_tree(home.root)
    assert journey.approve(shown)["cost"]["turns"] == 1
    assert github_world.pulls()[0].head == shown["commit"]


def test_a_case_is_with_one_machine_at_a_time(github_world, agent, shared, tmp_path):
    scene = Scene(github_world, agent).set_up()
    scene.fix(status=3)

    def meanwhile(case):
        elsewhere = cli.mendloop("fix", scene.url, env={"MENDLOOP_HOME": str(tmp_path)})
        assert "Another mendloop process" in elsewhere.err
        return False

    assert advance(shared, scene.case, Progress(), may_take=meanwhile).gate


def test_a_job_whose_end_could_not_be_recorded_does_not_hold_its_case(quick_world, shared, tmp_path):
    refuse_once = """
        CREATE FUNCTION refuse_once() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN IF nextval('deletions') = 1 THEN RAISE 'away'; END IF; RETURN OLD; END $$"""
    with Fleet(quick_world, shared, tmp_path, lease=4) as fleet:
        fleet.start()
        tools.wait_until(lambda: shared.value("SELECT to_regclass('procrastinate_jobs')"))
        shared.execute("CREATE SEQUENCE deletions")
        shared.execute(refuse_once)
        shared.execute(
            "CREATE TRIGGER t BEFORE DELETE ON procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION refuse_once()"
        )
        fleet.open_cases(1)
        tools.wait_until(fleet.published, 60)
    assert shared.value("SELECT last_value FROM deletions") > 1


@pytest.mark.timeout(900)
def test_200_cases_over_4_workers_that_are_killed_and_frozen_while_the_database_restarts(
    quick_world, shared, postgres_server, tmp_path
):
    count, github_world = 200, quick_world
    with Fleet(github_world, shared, tmp_path, lease=8) as fleet:
        fleet.open_cases(count)
        workers = [fleet.start() for _ in range(4)]

        def reach(share):
            tools.wait_until(lambda: fleet.published() >= count * share, 600)

        for share in (0.1, 0.2):  # The machine is lost, home and all.
            reach(share)
            workers.pop(0).kill()
            workers.append(fleet.start())

        reach(0.3)
        frozen = workers[0]
        frozen.send_signal(signal.SIGSTOP)
        registered = "SELECT COUNT(*) FROM procrastinate_workers WHERE last_heartbeat > now() - interval '12 s'"
        tools.wait_until(lambda: shared.value(registered) <= 6)
        reach(0.45)
        frozen.send_signal(signal.SIGCONT)

        reach(0.6)
        postgres_server.restart(crash=True)
        reach(1)
        assert all(worker.poll() is None for worker in workers)

    assert sorted(pull.head_branch for pull in github_world.pulls()) == sorted(
        case.branch for case in cases.select(shared, "1 = 1")
    )
    assert len(github_world.branches()) == count + 1
    assert sum(path.endswith("/pulls") for _, path in github_world.writes()) == count
    assert shared.value("SELECT COUNT(*) FROM events WHERE kind = 'effect'") == 2 * count
    assert subprocess.run([*cli.COMMAND, "db", "check"], capture_output=True).returncode == 0
