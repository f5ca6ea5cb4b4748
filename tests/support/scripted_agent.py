"""A command agent that follows rules from a JSON file: the last one whose `when` is in the prompt, for this role."""

import json
import os
import subprocess
import sys

prompt = sys.stdin.buffer.read().decode()
sys.stdout.buffer.write(prompt.encode())
sys.stdout.flush()
with open(sys.argv[1], encoding="utf-8") as file:
    rules = [r for r in json.load(file) if r["when"] in prompt and r["role"] == os.environ["MENDLOOP_ROLE"]]
rule = rules[-1] if rules else {"files": {}, "result": None, "shell": None}
for name, content in rule["files"].items():
    if content is None:
        os.unlink(name)
        continue
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "w", encoding="utf-8") as file:
        file.write(content)
if rule["result"] is not None:
    with open(os.environ["MENDLOOP_RESULT"], "w", encoding="utf-8") as file:
        file.write(json.dumps(rule["result"]).replace("$TREE", os.getcwd()))
if rule["shell"]:
    sys.exit(subprocess.call(rule["shell"], shell=True))
