# Settings of krikri-controller. The environment (KRIKRI_URL, ...) overrides them,
# and a flag (--url, ...) overrides both.

# The URL by which hosts reach this controller. Tokens carry it, so set it first.
# For several controllers it is a list, with commas.
# url: https://controller.example.org:8443

# These are the defaults. The unit can write to this state_dir only.
# listen: ":8443"
# state_dir: /var/lib/krikri-controller
# signing_key: /var/lib/krikri-controller/keys/signing.key

# How much history is kept.
# keep_runs: 20
# keep_runs_for: 720h
# keep_runs_size: 8GiB
# keep_releases: 20
# keep_audit_for: 8760h
# keep_members_for: 720h

# Told when a rollout fails or halts. If the URL is a secret, let only the controller's user read this file.
# webhook: https://chat.example.org/hooks/krikri

# A certificate for the web page that browsers already trust:
# web_cert: /etc/krikri/web.pem
# web_key: /etc/krikri/web.key

# On a laptop or in CI, the file with an operator token:
# token_file: /path/to/token
