#!/usr/bin/env bash
# Names this job's artifact and its cache entry.
# shellcheck source=.github/action/common.sh
source "$GITHUB_ACTION_PATH/.github/action/common.sh"

artifact=$ARTIFACT_NAME${SHARD:+-shard-${SHARD%/*}}
artifact=${artifact//[^A-Za-z0-9._-]/-}
set_output artifact "$artifact"

# A cache entry never changes, so each job saves a new one and restores the newest with its prefix.
# No artifact's name holds a `+`, so one name's prefix cannot match another's entries.
prefix=mutate4go+$RUNNER_OS+$RUNNER_ARCH+$artifact+
set_output cache-prefix "$prefix"
set_output cache-key "$prefix$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
