"""Mounting a JavaScript module from assets/ on a page."""

from functools import cache
from typing import Any

import streamlit as st


@cache
def component(module: str) -> Any:
    """Return the mounting command for assets/`module`, such as "player/player.js".

    The module's default export is called on every rerun, as `st.components.v2` describes. It
    may import its neighbours, and `loadPlotly` and `loadStyles` from assets/load.js.
    """
    address = f'location.origin + "/dugong/assets/{module}"'
    return st.components.v2.component(
        "dugong_" + module.removesuffix(".js").replace("/", "_"),
        js=f"const loaded = await import({address});\nexport default loaded.default;",
        isolate_styles=False,
    )
