# Runs mendloop on a schedule. Save it as .github/workflows/mendloop.yml and fill in MENDLOOP_SOURCE.
# Each run takes up the issues that someone with write access has labelled `mendloop`, and follows its pull requests.
name: mendloop

on:
  schedule:
    - cron: "7,37 * * * *"
  workflow_dispatch:

# Runs must not overlap: each works on its own copy of the database, so two would do the same work twice.
concurrency:
  group: mendloop
  cancel-in-progress: false

# For GITHUB_TOKEN, which also needs the setting "Allow GitHub Actions to create and approve pull requests".
permissions:
  contents: write
  issues: write
  pull-requests: write
  actions: read
  checks: read
  statuses: read

jobs:
  run:
    # A run on another branch would keep a second database, since caches belong to a branch.
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      # mendloop is not on PyPI. Give the git URL that you got it from, pinned to a commit.
      MENDLOOP_SOURCE: git+https://example.com/OWNER/mendloop.git@COMMIT
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # Add here what your project's tests need. There is no checkout: mendloop makes its own.
      - name: Install mendloop, its sandbox and an agent
        run: |
          sudo apt-get update -q
          sudo apt-get install -qy bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          pip install "mendloop @ $MENDLOOP_SOURCE"
          npm install --global @anthropic-ai/claude-code
          echo "MENDLOOP_HOME=$RUNNER_TEMP/mendloop" >> "$GITHUB_ENV"

      # The state to keep between runs is mendloop.db, with the -wal file that a killed run leaves beside it.
      # It holds the cases, the record of what was already written, and the budgets. The rest of the folder is rebuilt.
      - id: restore
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/mendloop/mendloop.db*
          key: mendloop-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: mendloop-

      - name: Do what is due
        timeout-minutes: 100
        env:
          # Pull requests and pushes made with GITHUB_TOKEN start no workflows by themselves, so they get no CI.
          # For CI, put a bot account's token in the secret MENDLOOP_TOKEN,
          # or set GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY here.
          GITHUB_TOKEN: ${{ secrets.MENDLOOP_TOKEN || github.token }}
          GH_HOST: ${{ github.server_url }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # Exit status 3 means that a case waits for a person, which is no failure.
        run: |
          mendloop grant add publish --to "$GITHUB_REPOSITORY"
          mendloop run --once --repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" || test $? -eq 3

      - if: always() && steps.restore.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/mendloop/mendloop.db*
          key: ${{ steps.restore.outputs.cache-primary-key }}
