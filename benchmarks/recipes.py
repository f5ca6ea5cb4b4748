"""Arguments with which each command does real work. Whatever it needs first is set up here, outside the timing."""

import itertools
import json
from pathlib import Path

from mendloop.kernel import todos
from tests.support import cli, journey, repos

GOAL = ("--goal-id", "acme/web")
ELSEWHERE = "https://github.com/acme/offline"
DEFECT = {
    **dict.fromkeys(("problem_summary", "reproduction_summary", "expected_behavior", "validation_summary"), "Words."),
    "source_issue_ref": "discovered-1",
    "title": "Another fault",
    "repository_revision": "abc",
    "evidence_refs": ["calc.py"],
}


class Recipes:
    def __init__(self, store, world, folder):
        self.store, self.world, self.numbers = store, world, itertools.count(1)
        # The made-up cases have no forge, so `run` must pass them by.
        store.execute("UPDATE cases SET paused = 1 WHERE awaits <> 'nothing'")
        world.create(journey.PROJECT | {"mendloop.toml": f"[tests]\ncommand = '''{journey.TEST_COMMAND}'''"})
        self.agent = journey.ScriptedAgent(folder).does(journey.FIX)
        repos.git(folder, "clone", "-q", f"{world.url}.git", "clone")
        repos.git(folder / "clone", "switch", "-qc", "fix")
        repos.commit(folder / "clone", journey.FIX)
        clone, slug = ("--repo-path", folder / "clone"), world.repo.slug
        published = journey.fix(self.issue(), self.agent, "--allow", "publish")
        case, pull = published["case"], published["pull_request"]
        routed = ("--reproduction-status", "confirmed", "--scope-class", "bounded")
        plain = (
            "doctor",
            "demo",
            "status",
            "bootstrap-command-pack",
            "goal list",
            "grant list",
            "db check",
            "step next",
        )
        plain += (
            "memory cards",
            "relay status",
            "issue-fix metrics",
            "issue-fix acceptance-fixture",
            "issue-fix repo-branch-fixture",
        )
        of_goal = ("quota should-run", "todo list", "goal show", "explore show", "refresh-state")
        of_goal += ("reward-memory experiment-status", "reward-memory off", "reward-memory forget")
        self.table = {
            **dict.fromkeys(plain, lambda: ()),
            **dict.fromkeys((*of_goal, "issue-fix metrics-supplement"), lambda: GOAL),
            **dict.fromkeys(("show", "pause", "resume"), lambda: [case]),
            **dict.fromkeys(("todo claim", "todo cancel", "todo complete", "todo show"), lambda: [self.todo()]),
            **dict.fromkeys(
                ("content-ops issue-fix-intake", "content-ops issue-fix-metadata-preview"),
                lambda: ["--url", self.issue()],
            ),
            "fix": lambda: [self.issue(), *self.agent.flags, "--allow", "push,pull_request"],
            "run": lambda: ["--once"],
            "approve": lambda: [self.gate()["gate"]["id"]],
            "answer": lambda: [self.gate()["gate"]["id"], "Try again."],
            "cancel": lambda: [self.gate()["case"]],
            "init": lambda: clone,
            "install": lambda: ["claude"],
            "db backup": lambda: [folder / f"backup-{next(self.numbers)}.db"],
            "grant add": lambda: ["notify", "--to", "acme/web"],
            "grant revoke": lambda: ["notify", "--from", "acme/web"],
            "goal update": lambda: [*GOAL, "--objective", f"Objective {next(self.numbers)}"],
            "configure-goal": lambda: [*GOAL, "--explore-graph"],
            "todo add": lambda: [*GOAL, "--text", f"Todo {next(self.numbers)}"],
            "todo block": lambda: [self.todo(), "--reason", "Not yet."],
            "todo unblock": lambda: [self.todo("block", "--reason", "Not yet.")],
            "todo release": lambda: [self.todo("claim")],
            "todo handoff": lambda: [self.todo("claim"), "--to", "other"],
            "todo supersede": lambda: [self.todo(), "--text", f"Todo {next(self.numbers)}"],
            "todo verify": lambda: [self.todo("complete", kind="capability_gap"), "--note", "It held."],
            "start-goal": lambda: ["--guided", "--goal-text", f"Fix {ELSEWHERE}/issues/{next(self.numbers)}"],
            "step start": lambda: [self.issue()],
            "step submit": lambda: [self.turn(), "--turn", "1"],
            "step release": lambda: [self.turn()],
            "canary premerge": lambda: ["--from-git-diff", *clone],
            "relay init": lambda: ["--repo", world.url, "--allow", "label"],
            "relay prompt": lambda: ["--repo", world.url, "--role", "planner"],
            "semantic-preference recall": lambda: [*GOAL, "--surface", "issue_fix.pr_description"],
            "issue-fix workflow-plan": lambda: ["--url", self.issue(), "--fetch-candidate-evidence", *clone],
            "issue-fix feasibility": lambda: ["--url", f"{ELSEWHERE}/issues/{next(self.numbers)}", *routed],
            "issue-fix pr-lifecycle": lambda: ["--url", f"{ELSEWHERE}/pull/9", "--metadata-json", '{"state": "OPEN"}'],
            "issue-fix outcome": lambda: ["--url", world.issue_url(1)],
            "issue-fix caller-repo-branch": lambda: ["--url", world.issue_url(1), *clone],
            "issue-fix promote-discovered-issue": lambda: ["--promotion-json", json.dumps(DEFECT | {"repo": slug})],
            "issue-fix repository-snapshot": lambda: ["--repo", world.url, "--fetch-public-github"],
            "issue-fix reviewer-plan": lambda: [*clone, "--offline"],
            "issue-fix reviewer-request": lambda: ["--url", pull],
        }

    def arguments(self, path):
        return [str(word) for word in self.table[path]()]

    def issue(self):
        return self.world.issue_url(self.world.issue(journey.TITLE, journey.BODY))

    def gate(self):
        return journey.fix(self.issue(), self.agent, status=3)

    def turn(self):
        directions = cli.call("step", "start", self.issue(), "--format", "json").json
        repos.write(Path(directions["tree"]), journey.FIX)
        return directions["case"]

    def todo(self, *then, kind="task"):
        todo = todos.add(self.store, GOAL[1], f"Todo {next(self.numbers)}", kind=kind).id
        assert not then or cli.call("todo", then[0], todo, *then[1:]).status == 0
        return todo
