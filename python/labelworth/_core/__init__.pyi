from . import dawid_skene, evsi, exact, gaussian, skill, tagger

__all__ = ["dawid_skene", "evsi", "exact", "gaussian", "provoke_panic", "skill", "tagger"]

def provoke_panic(message: str) -> None: ...
