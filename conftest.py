"""The plugin loads through its entry point. This file adds what only this repository needs."""

import pytest

pytest_plugins = ["pytester"]


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    # Cases take from milliseconds to seconds, and work stealing balances that best.
    if config.getoption("numprocesses", None) and config.getoption("dist") == "no":
        config.option.dist = "worksteal"
    return (yield)
