"""Runs of the real localizer to report on, and a reader for the page."""

import base64
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

from ekf_localizer.replay.summary import summarize
from ekf_localizer.report.page import format_report
from ekf_localizer.simulation.scenario import Move
from test.messages.drive import SCENARIO, messages, new_pipeline, run_of

FAR, NEAR = Move(3, 0.3, -0.26), Move(10, -0.04, 0.05)
MOVED = replace(SCENARIO, moved=(FAR, NEAR))


def localize(scenario, stream=None, **parameters):
    pipeline = new_pipeline(scenario, **parameters)
    run = run_of(messages(scenario) if stream is None else stream, pipeline, scenario)
    return run, summarize(run, pipeline)


@cache
def healthy():
    return localize(SCENARIO)


@cache
def moved():
    return localize(MOVED)


class Page(HTMLParser):
    def __init__(self, run, summary, title="a drive"):
        super().__init__()
        self.source = format_report(run, summary, title)
        self.elements, self.words = [], []
        self.feed(self.source)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.elements and self.elements[-1][0] not in ("title", "style"):
            self.words.append(data)

    def values(self, tag, attribute):
        return [found.get(attribute) for name, found in self.elements if name == tag]

    @property
    def charts(self):
        return [base64.b64decode(url.partition(",")[2]) for url in self.values("img", "src")]
