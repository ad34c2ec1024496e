"""A surface is a tree of names. A later one may add to it, and may not take away, change or demand."""

REQUIRED = "(required)"  # Of an input. It may become optional, and a new one may not be required.
AT_MOST, AT_LEAST = "(at most)", "(at least)"  # An input's limits, which may widen.

_LIMITS = {
    **dict.fromkeys(("maximum", "maxLength", "maxItems"), AT_MOST),
    **dict.fromkeys(("minimum", "minLength", "minItems"), AT_LEAST),
}


def breaks(old, new, place=""):
    """What a program that was written for `old` would stumble over."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"{place}: was {old!r}, is {new!r}"]
    found = []
    for name in sorted(old.keys() | new.keys()):
        here = f"{place} {name}".strip()
        if name in (REQUIRED, AT_MOST, AT_LEAST):
            found += [f"{here}: is stricter"] if _is_stricter(name, old.get(name), new.get(name)) else []
        elif name not in new:
            found.append(f"{here}: is gone")
        elif name in old:
            found += breaks(old[name], new[name], here)
        elif isinstance(new[name], dict) and new[name].get(REQUIRED):
            found.append(f"{here}: is new and required")
    return found


def _is_stricter(name, old, new):
    if name == REQUIRED:
        return bool(new and not old)
    return new is not None and (old is None or (new < old if name == AT_MOST else new > old))


def required(is_required):
    return {REQUIRED: True} if is_required else {}


def choices(names):
    return {str(name): {} for name in names}


def shape_of(*values):
    """The names and types in some JSON values. A null says nothing of a type."""
    shape = choices({"number" if type(v) in (int, float) else type(v).__name__ for v in values if v is not None})
    tables = [value for value in values if isinstance(value, dict)]
    for name in {name for table in tables for name in table}:
        shape[f".{name}"] = shape_of(*(table.get(name) for table in tables))
    if items := [item for value in values if isinstance(value, list) for item in value]:
        shape["list"] = shape_of(*items)
    return shape


def operations_of(document):
    """An OpenAPI document as a surface."""

    def schema(node, sent, within=()):
        if ref := node.get("$ref"):
            named = document["components"]["schemas"][ref.rpartition("/")[2]]
            return {} if ref in within else schema(named, sent, (*within, ref))
        tree = {}
        for each in node.get("anyOf", []) + node.get("oneOf", []) + node.get("allOf", []):
            tree |= schema(each, sent, within)
        if kinds := node.get("type"):
            tree |= choices([kinds] if isinstance(kinds, str) else kinds)
        tree |= {f"={value}": {} for value in node.get("enum", [])}
        for name, each in node.get("properties", {}).items():
            always = name in node.get("required", [])
            field = schema(each, sent, within)
            # A reader cannot cope with a null, or a gap, that it was never told of.
            never_null = {} if "null" in field else {"(never null)": {}}
            tree[f".{name}"] = field | (required(always) if sent else never_null | choices(["(always)"] * always))
        for part in ("items", "additionalProperties"):
            if isinstance(node.get(part), dict):
                tree[part] = schema(node[part], sent, within)
        if sent:
            tree |= {limit: node[name] for name, limit in _LIMITS.items() if name in node}
            tree |= {"default": node["default"]} if "default" in node else {}
        return tree

    def content(message, sent):
        return {kind: schema(each.get("schema", {}), sent) for kind, each in message.get("content", {}).items()}

    return {
        f"{method.upper()} {path}": {
            "id": operation["operationId"],
            "body": content(operation.get("requestBody", {}), True),
            **{
                f"{each['in']} {each['name']}": schema(each["schema"], True) | required(each.get("required"))
                for each in operation.get("parameters", [])
            },
            **{status: content(answer, False) for status, answer in operation["responses"].items()},
        }
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
