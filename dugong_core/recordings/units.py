"""Physical units of sensor channels, as EDF headers spell them: a prefix and a base."""

import re

_POWER_OF = {"k": 3, "": 0, "c": -2, "m": -3, "µ": -6, "n": -9, "p": -12, "f": -15}
_UNIT = re.compile(rf"([{''.join(_POWER_OF)}]?)(V|A|T|g|m|s|Pa|Ohm|S|[lL](?:/s|/min)?|m/s\^?2)")
_HEART_LEAD = re.compile(r"(?i)\be[ck]g|^(lead ?|ml)?(i{1,3}|av[rlf]|v[1-6])$")


def tidy(unit: str) -> str:
    """Spell a unit in one way, where the writer's meaning is plain.

    >>> tidy("uV "), tidy("UV"), tidy("Volts"), tidy("degC")
    ('µV', 'µV', 'V', 'degC')
    """
    unit = unit.strip()
    if volts := re.fullmatch(r"(?i)(u|µ|micro|m|milli|n|)v(olts?)?", unit):
        prefix = volts[1].lower()
        return {"u": "µ", "μ": "µ", "micro": "µ", "milli": "m"}.get(prefix, prefix) + "V"
    return f"µ{unit[1:]}" if unit.startswith("u") and _UNIT.fullmatch(f"µ{unit[1:]}") else unit


def usual_unit(channel: str, unit: str) -> str:
    """Return the unit in which a channel is read: voltages in µV, but an ECG in mV."""
    if factor(unit, "V") is None:
        return unit
    return "mV" if _HEART_LEAD.search(channel) else "µV"


def factor(unit: str, wanted: str) -> float | None:
    """Return what turns values in `unit` into `wanted`, or None where they measure other things.

    >>> factor("mV", "µV"), factor("g", "mg"), factor("mV", "%")
    (1000.0, 1000.0, None)
    """
    have, want = _UNIT.fullmatch(unit), _UNIT.fullmatch(wanted)
    if have and want and have[2].replace("^", "") == want[2].replace("^", ""):
        return 10.0 ** (_POWER_OF[have[1]] - _POWER_OF[want[1]])
    return None
