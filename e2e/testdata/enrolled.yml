# How a playbook case differs from its recording on enrolled hosts, and why that is right.
# A fault of Krikri's is no entry here: it goes into failing.txt.
#
# reason           Why the case differs.
# keeps            What stays as recorded, because the case is about it: connection, playbook_dir.
# needs            publish must refuse with the text of refusal, and then take the flags.
# refused          publish must refuse with this text.
# may-refuse       publish must give the recorded outcome, or else refuse with this text.
# control-host     The host that the flags make the control machine. state.sh runs in its copy of the project.
# state-stays      The second run leaves the end state as the first did.
# not-needed       Files and variables that local play reads for a host, and that publish need not give it.
# late             A host whose agent starts after the others, where the order could hide a fault.
# differences      Changes to the reference, in the checks that "in" names: play, publish, second-run.
#                  The text "was" becomes "now", in the output and the end state. With "hosts" it does so
#                  in the parts of those hosts, which end in a line such as "rc 0", and with no "was"
#                  the whole part becomes "now".

# The connection, and the folder of the playbook.

playbooks/keywords/connection-variables: &about-the-connection
  reason: The case is about a local connection.
  keeps: [connection]
playbooks/executor/raw-local-streams: *about-the-connection
playbooks/executor/raw-bad-executable: *about-the-connection

playbooks/published/relative-paths-from-ansible-pull:
  reason: The case is about a host that is its own control machine, as under ansible-pull.
  keeps: [connection, playbook_dir]

playbooks/cli/verbose-results:
  reason: Over ssh, raw has a terminal, and ssh says when it closes.
  differences:
    - in: [play, publish, second-run]
      was: '"stderr": "", "stderr_lines": [], "stdout": "hi\n"'
      now: '"stderr": "Shared connection to h1 closed.\r\n", "stderr_lines": ["Shared connection to h1 closed."], "stdout": "hi\r\n"'

playbooks/keywords/failed-when:
  reason: Over ssh, raw has a terminal, and ssh says when it closes.
  differences:
    - {in: [play, publish, second-run], was: '"stderr": ""', now: '"stderr": "Shared connection to h1 closed.\r\n"'}
    - in: [play, publish, second-run]
      was: '"stderr_lines": []'
      now: "\"stderr_lines\": [\n            \"Shared connection to h1 closed.\"\n        ]"

playbooks/keywords/session-settings:
  reason: Over ssh, the login gives root the variables of /etc/environment.
  differences:
    - {in: [play, publish, second-run], was: "root has []", now: "root has [north $HOME]"}

playbooks/executor/gather-subset: &hosts-environment
  reason: Facts tell of the host's environment, and not of the operator's.
  differences:
    - {in: [play, publish, second-run], was: '"UTC"', now: '"Etc/UTC"'}
playbooks/executor/smart-gathering: *hosts-environment

playbooks/fleet/refresh-inventory:
  reason: A host appends h3 to its own file, and not to the operator's inventory.
  may-refuse: refresh_inventory
  differences:
    - {in: [play, publish], was: ",\n        \"h3\"", now: ""}
    - {in: [play, publish], was: "ok: [h3] => {\n    \"msg\": \"kept no\"\n}", now: ""}
    - {in: [play, publish], was: "h3                         : ok=1", now: ""}

# What publish asks a flag for.

playbooks/cli/tags-and-skip-tags: &part-of-a-playbook
  reason: A part of a playbook must not replace the whole.
  needs: {refusal: --name, flags: --name part}
playbooks/cli/skip-tags-always: *part-of-a-playbook
playbooks/cli/start-at-task: *part-of-a-playbook
playbooks/tags/handlers-and-facts-ignore-selection: *part-of-a-playbook
playbooks/tags/includes-do-not-inherit: *part-of-a-playbook
playbooks/tags/inheritance: *part-of-a-playbook
playbooks/tags/special: *part-of-a-playbook

playbooks/fleet/delegate-to-localhost:
  reason: Its tasks write on localhost, so some host must stand for the control machine.
  keeps: [playbook_dir]
  needs: {refusal: --localhost, flags: --localhost h1}
  control-host: h1

playbooks/keywords/action-forms:
  reason: A command on localhost may write.
  needs: {refusal: --localhost, flags: --localhost each}

playbooks/lookups/password-file:
  reason: publish writes to the project only when it is told to.
  needs: {refusal: --create-passwords, flags: --create-passwords}

playbooks/fleet/rolling-drain:
  reason: >-
    A serial play that delegates changes disrupts on every run, so repeating it needs consent.
    The failure of web2 halts the release, and then web2 alone may try again.
  needs: {refusal: --every, flags: --every 1ms}
  differences:
    - {in: [second-run], hosts: [web1], now: rc 4}
    - {in: [second-run], was: "restart web2\ndrain web1\nrestart web1\nenable web1\n", now: "restart web2\n"}

# What publish refuses, or fails on sooner than Ansible.

playbooks/cli/start-at-missing-task:
  reason: The release would run nothing.
  needs: {refusal: --name, flags: --name part}
  refused: No matching task "ghost" found

playbooks/inventory/ini-undefined-child: &unreadable-inventory
  reason: Ansible warns and goes on, but a release without those hosts would take their plays from them.
  refused: cannot read the inventory
playbooks/inventory/script-fails: *unreadable-inventory
playbooks/inventory/yaml-faults: *unreadable-inventory

playbooks/errors/pause-under-free:
  reason: Every host is sure to come to the task.
  refused: bypasses the host loop

playbooks/inventory/ini-taken-for-yaml:
  reason: The inventory that was given names no host, so the release matches none.
  refused: no host

playbooks/vault/missing-password-file-vars:
  reason: The hosts' variables are read for their shares, before any play has a banner.
  differences:
    - {in: [play, publish], was: "PLAY [all]", now: ""}

playbooks/fleet/add-host-same-play:
  reason: A host that is not in the published inventory has no share, so a play for it is beyond a release.
  refused: add_host makes that host

# What the publisher does once.

playbooks/inventory/script-with-meta: &run-at-publish
  reason: The script counts its calls, and only publish calls it.
  state-stays: true
playbooks/inventory/script-without-meta: *run-at-publish
playbooks/vault/password-scripts: *run-at-publish

# What a host need not be given.

playbooks/published/pipe-lookup-lists-project:
  reason: The publisher evaluates pipe and lines.
  not-needed: [keys/ann.pub]

playbooks/published/delegate-address-in-debug:
  reason: A peer renders its own variables, so only it needs those that they read.
  not-needed: [lan]

playbooks/published/include-vars-template-across-hosts:
  reason: A peer renders its own variables, so only it needs those that they read.
  not-needed: [ip]

playbooks/published/peer-variable-with-indirect-reads:
  reason: A peer renders its own variables, so only it needs those that they read.
  not-needed: [ip, allow_y]

playbooks/fleet/delegate-address-from-variables:
  reason: A peer renders its own variables, so only it needs those that they read.
  not-needed: [lan]

playbooks/vault/vaulted-file-test-needs-no-password:
  reason: The release's list of files says which are vaulted.
  not-needed: [sealed.txt]

playbooks/vault/vaulted-file-test-of-files-not-sent:
  reason: The release's list of files says which are vaulted.
  not-needed: [notes/plain.txt, notes/sealed.txt]

playbooks/vars/include-vars-dir-depth:
  reason: The name option of include_vars makes these variables during the run.
  not-needed: [every, some, two]

playbooks/vars/include-dir:
  reason: The name option of include_vars makes these variables during the run.
  not-needed: [some, top]

playbooks/vars/include-vars-file:
  reason: The name option of include_vars makes this variable during the run.
  not-needed: [boxed]

playbooks/vault/missing-password-inline:
  reason: With no password the value cannot be opened, so the host gets the error in its place.
  not-needed: [word]

# In a standing state each host runs by itself.

playbooks/cli/recap-after-each-playbook: &one-release
  reason: Several playbooks make one release, whose run has one recap.
  differences:
    - in: [publish, second-run]
      was: "PLAY RECAP *********************************************************************\nh1                         : ok=1    changed=0    unreachable=0    failed=0    skipped=0    rescued=0    ignored=0   \n"
      now: ""
playbooks/cli/collection-playbook-by-path: *one-release

playbooks/cli/failure-ends-later-playbooks:
  reason: Several playbooks make one release, in which a failure stops only its own host.
  differences:
    - in: [publish, second-run]
      hosts: [h2]
      now: |-
        PLAY [all]
        TASK [fail]
        skipping: [h2]
        PLAY [all]
        TASK [debug]
        ok: [h2] => {
            "msg": "later"
        }
        h2 : ok=1 changed=0 unreachable=0 failed=0 skipped=1 rescued=0 ignored=0
        rc 0

playbooks/fleet/task-name-from-first-host:
  reason: Each agent prints its own banners, with its own variables.
  differences:
    - {in: [publish, second-run], hosts: [h2], was: Deploy tag-h1, now: Deploy tag-h2}
    - {in: [publish, second-run], hosts: [h3], was: Deploy tag-h1, now: Deploy tag-h3}
    - {in: [publish, second-run], hosts: [h3], was: Check tag-h2, now: Check tag-h3}

playbooks/fleet/include-loop-per-host:
  reason: A host takes its items in its own order, as it does in Ansible when it is alone.
  differences:
    - {in: [publish, second-run], hosts: [h2], was: '"a b c"', now: '"c b a"'}
    - in: [publish, second-run]
      hosts: [h2]
      was: |
        (item=a)
        included: <case>/app.yml for h2 => (item=b)
        included: <case>/app.yml for h2 => (item=c)
      now: |
        (item=c)
        included: <case>/app.yml for h2 => (item=b)
        included: <case>/app.yml for h2 => (item=a)

playbooks/fleet/pause-once:
  reason: Every host waits, as in Ansible, and so each has a result of its own.
  differences:
    - {in: [publish, second-run], hosts: [h2], was: "TASK [debug]", now: "TASK [pause]\nok: [h2]\nTASK [debug]"}
    - {in: [publish, second-run], hosts: [h3], was: "TASK [debug]", now: "TASK [pause]\nok: [h3]\nTASK [debug]"}
    - {in: [publish, second-run], hosts: [h2, h3], was: "false", now: "true"}
    - {in: [publish, second-run], hosts: [h2, h3], was: ok=1, now: ok=2}

playbooks/fleet/play-loses-all-hosts:
  reason: No host waits for a play that is not its own.
  differences:
    - in: [publish, second-run]
      hosts: [h2]
      now: |-
        PLAY [h2]
        TASK [debug]
        ok: [h2] => {
            "msg": "never"
        }
        h2 : ok=1 changed=0 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0
        rc 0

playbooks/fleet/run-once-failure:
  reason: The failed task fails h2 as well. h3 does not wait for a play that is not its own.
  differences:
    - {in: [publish, second-run], hosts: [h2], was: rc 0, now: rc 2}
    - in: [publish, second-run]
      hosts: [h3]
      now: |-
        PLAY [all]
        TASK [debug]
        ok: [h3] => {
            "msg": "next play"
        }
        h3 : ok=1 changed=0 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0
        rc 0

playbooks/fleet/any-errors-fatal:
  reason: The hosts that are stopped exit as failed. The failure halts the release, and then h1 alone may try again.
  differences:
    - {in: [publish], hosts: [h2, h3], was: rc 0, now: rc 2}
    - {in: [second-run], hosts: [h2, h3], now: rc 4}

playbooks/fleet/any-errors-fatal-rescue:
  reason: After the rollout hosts run at different times, so one's failure sends no other into rescue.
  differences:
    - {in: [second-run], hosts: [h2], was: "TASK [debug]\nok: [h2] => {\n    \"msg\": false\n}\n", now: ""}
    - {in: [second-run], hosts: [h2], was: ok=2, now: ok=1}

playbooks/fleet/serial-one-any-errors-fatal:
  reason: The first batch has gone on to the next play before the second fails. Then h2 alone may try again.
  differences:
    - in: [publish]
      hosts: [h1]
      was: "h1 : ok=1"
      now: |-
        PLAY [all]
        TASK [debug]
        ok: [h1] => {
            "msg": "next play"
        }
        h1 : ok=2
    - {in: [second-run], hosts: [h1], now: rc 4}

playbooks/fleet/run-once-handlers:
  reason: In a later run h3 changes after h2 has run the handler, so the handler must run again.
  differences:
    - in: [second-run]
      hosts: [h3]
      was: "h3 : ok=1"
      now: |-
        RUNNING HANDLER [single]
        ok: [h3] => {
            "msg": "single on h3"
        }
        h3 : ok=2

playbooks/fleet/play-hosts-after-failure:
  reason: h2 must learn of the failure of h1, even if it has entered the play first.
  late: h1

playbooks/fleet/max-fail-per-batch:
  reason: >-
    A healthy host that max_fail_percentage stops exits as failed, as under any_errors_fatal.
    The third batch halts the release, and then its failed hosts alone may try again.
  differences:
    - {in: [publish], hosts: [h8], was: rc 0, now: rc 2}
    - {in: [second-run], hosts: [h1, h2, h3, h4, h5, h6, h8], now: rc 4}
