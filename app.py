"""Assembles the app: navigation, routes and the access guard.

Start it with `dugong [PROJECT]`, or with `streamlit run app.py [PROJECT]`.
"""

import streamlit as st
from starlette.middleware import Middleware

from dugong_core.web import api, launch, routes, shell
from dugong_core.web.guard import Guard

SCREENS = ("Recordings", "Sources", "Review", "Prior", "Evaluate", "Results", "Train", "Export")


def main() -> None:
    # No icons: Streamlit would fetch each page's from Google, to use as the tab's icon.
    pages = [st.Page("pages/home.py", title="Project")]
    pages += [st.Page(f"pages/{title.lower()}.py", title=title) for title in SCREENS]
    pages.append(st.Page("pages/readers.py", title="Readers", visibility="hidden"))
    shell.show(st.navigation(pages, position="top"))


app = st.App(
    main,
    routes=[*api.ROUTES, *routes.ROUTES],
    middleware=[Middleware(Guard, token=launch.TOKEN)],
    lifespan=launch.lifespan,
    on_script_error=shell.show_error,
)
