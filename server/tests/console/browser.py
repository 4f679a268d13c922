"""The console in a real browser. Whatever goes wrong in the page is noted, and fails the test."""

import os
import re
from pathlib import Path

CONSOLE = Path(__file__).parents[2] / "console"

_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation",
    (event) => console.error(`CSP: ${event.violatedDirective} ${event.blockedURI}`))"""
# Menus, lists and tooltips are appended to the body, outside any landmark.
# React Aria's announcements linger for seconds, and name buttons that have gone meanwhile.
_AUDIT = """async () => (await axe.run(
        {exclude: "[data-live-announcer]"}, {rules: {region: {enabled: false}}, resultTypes: ["violations"]}
    )).violations.flatMap((v) => v.nodes.map((node) => `${v.id}: ${node.html} ${node.failureSummary}`))"""
_OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(".page-body, .backdrop")]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className || "html")"""


class Console:
    def __init__(self, page, server):
        self.page = page
        self.server = server
        self.problems = []
        self._refusals = set()
        page.set_default_timeout(20_000)
        page.add_init_script(_REPORT_VIOLATIONS)
        page.on("console", self._on_message)
        page.on("pageerror", lambda error: self.problems.append(error.stack or error.message))
        page.on("request", self._on_request)

    @property
    def url(self):
        return self.server.url.removesuffix("/v1") + "/console"

    def open(self, path="", key=None):
        """Signs in as the banner's link does."""
        self.page.goto(f"{self.url}{path}#key={key or self.server.key}")
        return self.page

    def expect_refusal(self, *statuses):
        """The browser logs each refused request as an error."""
        self._refusals.update(map(str, statuses))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, name):
        return self.page.get_by_role("textbox", name=name, exact=True)

    def choose(self, label, option):
        """Picks from a <Select>, whose button is named by its value and then its label."""
        self.page.get_by_role("button", name=re.compile(f". {re.escape(label)}$")).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def check(self, name):
        """The page as it stands must pass axe in light and in dark, and fit a phone's width.

        With LOCUM_SCREENSHOTS set to a folder, each of the three is saved there.
        """
        page, size = self.page, self.page.viewport_size
        if not page.evaluate("'axe' in window"):
            page.evaluate((CONSOLE / "node_modules/axe-core/axe.min.js").read_text())
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            self._screenshot(f"{name}-{scheme}")
            violations = page.evaluate(_AUDIT)
            assert not violations, "\n".join([f"{name}, {scheme}:", *violations])
        page.set_viewport_size({"width": 390, "height": 800})
        self._screenshot(f"{name}-narrow")
        assert page.evaluate(_OVERFLOWING) == [], f"{name} scrolls sideways on a narrow window"
        page.set_viewport_size(size)

    def _screenshot(self, name):
        if folder := os.environ.get("LOCUM_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"))

    def _on_message(self, message):
        refusal = re.match(r"Failed to load resource: (?:.*status of (\d+)|net::(\w+))", message.text)
        if message.type == "error" and not (refusal and (refusal[1] or refusal[2]) in self._refusals):
            self.problems.append(f"{message.text} {message.location['url']}")

    def _on_request(self, request):
        origin = re.match(r"http://[^/]+/", self.server.url)[0]
        if not request.url.removeprefix("blob:").startswith(origin):
            self.problems.append(f"A request to another host: {request.url}")
        if self.server.key in request.url.partition("#")[0]:
            self.problems.append(f"The key in an address: {request.url}")
