"""Arguments with which each command does real work. Whatever it needs first is set up here, outside the timing."""

import itertools
import json
from pathlib import Path

from mendloop.cases import store as cases
from mendloop.kernel import todos
from tests.support import cli, journey, lark_team, repos
from tests.support.lark_state import BASE, DOCUMENT

GOAL = ("--goal-id", "acme/web")
ELSEWHERE = "https://github.com/acme/offline"
_MEMORY = '{"enabled": true, "provider": "embedded"}'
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
        planner = ("--repo", world.url, "--role", "planner")
        self.agent.does(role="plan", result={"brief": "Use a plus."})
        cli.call("relay", "init", "--repo", world.url, "--allow", "comment,label,land")
        routed = ("--reproduction-status", "confirmed", "--scope-class", "bounded")
        plain = (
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
            "relay stop",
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
            "doctor": lambda: ["--no-tests"],
            "init": lambda: [*clone, "--no-tests"],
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
            "step test": lambda: [self.turn()],
            "step release": lambda: [self.turn()],
            "verify": lambda: clone,
            "canary premerge": lambda: ["--from-git-diff", *clone],
            "relay init": lambda: ["--repo", world.url, "--allow", "label"],
            **dict.fromkeys(("relay prompt", "relay hook"), lambda: planner),
            "relay pause": lambda: [case],
            "relay resume": lambda: [case],
            "relay install": lambda: [*planner, *self.agent.flags],
            "relay next": lambda: self.to_plan(planner),
            "relay report": lambda: [*self.relay_turn(planner), "--brief", "Use a plus."],
            "relay run": lambda: [*self.to_plan(planner), *self.agent.flags, "--once"],
            "issue-fix repository-memory-sync": lambda: [*clone, "--repository-memory-provider-json", _MEMORY],
            "semantic-preference recall": lambda: [*GOAL, "--surface", "issue_fix.pr_description"],
            "issue-fix workflow-plan": lambda: ["--url", self.issue(), "--fetch-candidate-evidence", *clone],
            "issue-fix feasibility": lambda: ["--url", f"{ELSEWHERE}/issues/{next(self.numbers)}", *routed],
            "issue-fix pr-lifecycle": lambda: ["--url", f"{ELSEWHERE}/pull/9", "--metadata-json", '{"state": "OPEN"}'],
            "issue-fix outcome": lambda: ["--url", world.issue_url(1)],
            "issue-fix caller-repo-branch": lambda: ["--url", world.issue_url(1), *clone],
            "issue-fix promote-discovered-issue": lambda: ["--promotion-json", json.dumps(DEFECT | {"repo": slug})],
            "issue-fix repository-snapshot": lambda: ["--repo", world.url],
            "issue-fix reviewer-plan": lambda: [*clone, "--offline"],
            "issue-fix reviewer-request": lambda: ["--url", pull],
        }

    def add_lark(self, lark):
        """Last, since a configured Lark gives other commands more to do."""
        goal = ("--goal-id", self.world.repo.slug)
        lark_team.configure(self.store.home, lark)
        lark_team.join(self.store, goal[1].lower())
        lark_team.set_up_kanban(goal[1])
        cli.call("configure-goal", *goal, "--explore-graph")
        bot, act = (*goal, "--bot", "calc", "--execute"), (*goal, "--execute")

        def said(*then):
            lark.say("ou_reviewer", f"Remark {next(self.numbers)}")
            return then

        def message():
            return cli.call("lark-inbox", "drain", *said(*goal), "--format", "json").json["messages"][-1]["id"]

        self.table |= {
            **dict.fromkeys(("lark-kanban sync-todos", "lark-kanban sync-loopx-todos"), lambda: act),
            **dict.fromkeys(("lark-inbox collector-install", "lark-inbox collector-status"), lambda: goal),
            "lark-kanban setup": lambda: [*bot, "--base-token", BASE],
            "lark-kanban sync-projection": lambda: [*act, "--source-id", "outcomes"],
            "explore feishu-visual-configure": lambda: [*bot, "--docx-token", DOCUMENT],
            "lark-inbox drain": lambda: said(*goal),
            "lark-inbox ack": lambda: [message(), *goal, "--reason", "Nothing follows."],
            "issue-fix reviewer-feedback-inbox": lambda: said(*act),
        }

    def to_plan(self, planner):
        for case in cases.select(self.store, "driver = 'relay' AND awaits = 'turn'"):
            self.world.close(case.number)
        self.world.issue(journey.TITLE, journey.BODY, labels=["agent/pilot", "agent/to-plan"])
        return planner

    def relay_turn(self, planner):
        turn = cli.call("relay", "next", *self.to_plan(planner), "--format", "json").json
        return turn["case"], "--turn", turn["turn"]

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
