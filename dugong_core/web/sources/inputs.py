"""Widgets and components that show the screen's own state, and report changes to it.

The screen alone owns each value. A widget is drawn with the value as its default and is never
written to: if the value changes by other means, a new widget takes its place. So whatever else a
widget holds, the user has entered. Each run takes that in first, and only then acts on buttons,
so that Save saves all that was entered before it.
"""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from dugong_core.errors import DugongError, explain
from dugong_core.web.widgets import plain

Change = Callable[[Any], object]
Arguments = dict[str, Any]


@dataclass
class _Binding:
    """A binding ties a widget or a component's `message` to an action.

    `last` is what it last held.
    """

    key: str
    last: object
    change: Change
    message: str = ""


@dataclass
class _Inputs:
    bindings: dict[tuple[str, str], _Binding] = field(default_factory=dict)
    newest: dict[str, str] = field(default_factory=dict)
    pressed: dict[str, Callable[[], object]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def take_input() -> set[str]:
    """Act on what the user has entered since the last run, and then on what they pressed.

    Any call to Streamlit may end a run in favour of a newer one, so the actions make none.
    Return the keys of the widgets and components that had something new.
    """
    inputs, changed = _inputs(), set()
    for place, binding in list(inputs.bindings.items()):
        if binding.key not in st.session_state:
            del inputs.bindings[place]
            continue
        value = st.session_state[binding.key]
        if binding.message:
            value = (value or {}).get(binding.message) or binding.last
        if value != binding.last:
            binding.last = value
            changed.add(binding.key)
            _attempt(inputs, partial(binding.change, value))
    while inputs.pressed:
        _attempt(inputs, inputs.pressed.pop(next(iter(inputs.pressed))))
    return changed


def bind_widget(
    name: str, value: Any, change: Change, read: Change = lambda same: same
) -> Arguments:
    """Return the arguments that make a widget show `value`, and pass on what the user enters.

    `read` turns what is entered into what `change` takes. `name` must tell apart the things that
    the widget may stand for, since input can arrive after the screen has moved on.
    """
    inputs = _inputs()
    binding = inputs.bindings.get((inputs.newest.get(name, ""), ""))
    if binding is None or read(binding.last) != read(value):
        key = inputs.newest[name] = f"{name}-{secrets.token_hex(4)}"
        binding = inputs.bindings[key, ""] = _Binding(key, value, change)
    binding.change = lambda entered: change(read(entered))
    return {"key": binding.key, "value": value}


def bind_choice(name: str, options: Sequence[Any], value: Any, change: Change) -> Arguments:
    """Like `bind_widget`, for a list or radio buttons. `value` is offered even if `options` lack
    it.
    """
    options = list(dict.fromkeys([*options, value]))
    # An option that was withdrawn meanwhile arrives as its title.
    key = bind_widget(name, value, lambda new: isinstance(new, type(value)) and change(new))["key"]
    return {"key": key, "options": options, "index": options.index(value)}


def bind_choices(
    name: str, options: Sequence[Any], values: Sequence[Any], change: Change
) -> Arguments:
    """Like `bind_choice`, for a multiselect."""
    key = bind_widget(name, list(values), change)["key"]
    return {"key": key, "options": list(dict.fromkeys([*options, *values])), "default": values}


def bind_segments(name: str, options: Sequence[Any], value: Any, change: Change) -> Arguments:
    """Like `bind_choice`, for a segmented control."""
    key = bind_widget(name, value, lambda new: new is None or change(new))["key"]
    return {"key": key, "options": options, "default": value, "required": True}


def bind_component(key: str, message: str, handle: Change) -> Arguments:
    """Return the argument that calls `handle` with what a component passes to tell.js."""
    binding = _inputs().bindings.setdefault((key, message), _Binding(key, None, handle, message))
    binding.change = lambda told: handle(told["value"])
    return {f"on_{message}_change": lambda: None}


def bind_button(name: str, action: Callable[..., object], *arguments: object) -> Arguments:
    """Return the arguments of a button that acts once, after the user's other input.

    `name` must say what it acts on. The browser can report one click twice, with a fragment's
    timed run and with its own, so presses are kept by name.
    """
    press = partial(_inputs().pressed.__setitem__, name, partial(action, *arguments))
    return {"key": f"press {name}", "on_click": press}


def notifier() -> Callable[[str], None]:
    """Return a function with which an action tells the user something, as plain text."""
    return _inputs().notices.append


def show_notices() -> None:
    """End a run with what the actions had to say. A run that is cut short leaves it to the next."""
    notices = _inputs().notices
    for notice in dict.fromkeys(notices):
        st.toast(plain(notice), duration="long")
    notices.clear()


def _attempt(inputs: _Inputs, action: Callable[[], object]) -> None:
    try:
        action()
    except (DugongError, OSError) as error:
        inputs.notices.append(explain(error))


def _inputs() -> _Inputs:
    return st.session_state.setdefault("sources_inputs", _Inputs())
