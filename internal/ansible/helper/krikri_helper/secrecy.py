"""Follows vault values through an inventory plugin, which knows nothing of secrets."""

import base64
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from ansible._internal._datatag._tags import SourceWasEncrypted, VaultedValue
from ansible.parsing.vault import EncryptedString, VaultLib, VaultSecretsContext
from ansible.plugins.inventory import Constructable

from .wire import Secret, ask

# A shorter secret counts only where it stands as a word.
SHORTEST_PART = 6
LOOKUPS = {"lookup", "query", "q"}

texts: set[str] = set()
names: set[str] = set()


def leaves(v: Any) -> Iterator[Any]:
    if isinstance(v, Mapping):
        v = [*v.keys(), *v.values()]
    if isinstance(v, (list, tuple, set)):
        for item in v:
            yield from leaves(item)
    else:
        yield v


def is_secret(leaf: Any) -> bool:
    if isinstance(leaf, EncryptedString) or VaultedValue.is_tagged_on(leaf) or SourceWasEncrypted.is_tagged_on(leaf):
        return True
    text = str(leaf)
    return any(pattern(secret).search(text) for secret in texts)


@functools.cache
def pattern(secret: str) -> re.Pattern[str]:
    """Matches a secret as it is, in a URL, and in base64 at any offset."""
    if len(secret) < SHORTEST_PART:
        return re.compile(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])" if secret else "(?!)")
    data = secret.encode(errors="surrogateescape")
    forms = [secret, quote(data, safe=""), quote_plus(data)]
    for skipped in range(3):
        whole_groups = (len(data) - skipped) // 3 * 3
        forms.append(base64.b64encode(data[skipped : skipped + whole_groups]).decode())
    return re.compile("|".join(re.escape(form) for form in forms if len(form) >= SHORTEST_PART))


def opened(v: Any) -> Any:
    if isinstance(v, Mapping):
        return {key: opened(item) for key, item in v.items()}
    if isinstance(v, (list, tuple, set)):
        return [opened(item) for item in v]
    return str(v) if isinstance(v, EncryptedString) else v


def marked(v: Any) -> Any:
    """Returns a value for Krikri, marked if any part of it is secret."""
    plain = opened(v)
    return Secret(plain) if any(map(is_secret, leaves(v))) else plain


def decrypt(self: Any, vaulttext: Any, *args: Any, **kwargs: Any) -> bytes:
    plain: bytes = ask("decrypt", vaulttext if isinstance(vaulttext, bytes) else str(vaulttext).encode())
    texts.add(plain.decode(errors="surrogateescape").strip())
    return plain


def watch() -> None:
    """Has Krikri open the vault, so that no password comes here, and notes what is computed from secrets."""
    VaultLib.decrypt = decrypt
    VaultSecretsContext.initialize(VaultSecretsContext([]))
    compose = Constructable._compose

    def watched(self: Any, template: Any, variables: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        result = compose(self, template, variables, *args, **kwargs)
        words = set(re.findall(r"\w+", str(template)))
        if words & (names | LOOKUPS) or any(map(is_secret, leaves([variables.get(word, "") for word in words]))):
            texts.update(str(leaf) for leaf in leaves(opened(result)) if leaf != "")
        return result

    Constructable._compose = watched
