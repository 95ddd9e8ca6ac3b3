# Settings of krikri-controller. The environment (KRIKRI_URL, ...) overrides them,
# and a flag (--url, ...) overrides both.

# The URL by which hosts reach this controller. Tokens carry it, so set it first.
# url: https://controller.example.org:8443

# These are the defaults. The unit can write to this state_dir only.
# listen: ":8443"
# state_dir: /var/lib/krikri-controller
# signing_key: /var/lib/krikri-controller/keys/signing.key

# On a laptop or in CI, the file with an operator token:
# token_file: /path/to/token
