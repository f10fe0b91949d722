"""Driving the grid."""

from playwright.sync_api import expect


def answers(page):
    return page.locator(".dg-tile b")


def glance(page, tiles):
    """Wait until so many tiles have been in view for long enough to be accepted."""
    expect(answers(page)).to_have_count(tiles)
    expect(page.get_by_role("button", name="Accept this page")).to_be_enabled()
