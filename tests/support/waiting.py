from tests.support.calling import eventually

__all__ = ["eventually"]
