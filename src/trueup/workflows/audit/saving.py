def build_policy(*arguments: object) -> None:
    return None
