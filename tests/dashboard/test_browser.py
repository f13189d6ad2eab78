import re

import openai
from playwright.sync_api import expect

from tests.support import samples
from tests.support.calling import ADMIN, HIT, MISS, bearer
from tests.support.needs import missing
from tests.support.samples import ask
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra

MARKUP = "<b>粗体</b><img src=x>"
EMPTY_STATES = {
    "Overview": "No calls in this period",
    "Requests": "No requests yet",
    "Upstreams": "No call has gone to an upstream",
    "Similar": "Only exact requests match",
    "Cache": "The cache is empty",
    "Keys": "No keys yet",
    "Documents": "No documents yet",
    "Playground": "No answer yet",
}


def sign_in(page, gateway, name):
    page.goto(f"{gateway.url}/ui#{name}")
    page.get_by_label("Admin key").fill("admin-secret")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=name.title(), exact=True)).to_be_visible()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).press("Enter")


def confirm(page, name):
    press(page, name)
    press(page.get_by_role("dialog"), name)


def shows(within, text):
    expect(within.get_by_text(text).first).to_be_visible()


def test_signing_in_and_every_empty_page_by_keyboard_alone(page, gateway):
    page.goto(f"{gateway.url}/ui")
    for wrong in ("guess", "密钥"):
        page.get_by_label("Admin key").fill(wrong)
        page.keyboard.press("Enter")
        shows(page, "That is not the admin key.")
    page.get_by_label("Admin key").fill(" admin-secret ")
    page.keyboard.press("Enter")
    for name, words in EMPTY_STATES.items():
        expect(page.get_by_role("link", name=name, exact=True)).to_be_focused()
        page.keyboard.press("Enter")
        shows(page.locator("main"), words)
        page.keyboard.press("Tab")
    press(page, "Sign out")
    expect(page.get_by_label("Admin key")).to_be_empty()
    assert page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length") == 0


def test_charts_follow_traffic_until_the_key_changes(page, gateway):
    gateway.post(ask())
    gateway.advance(5)
    sign_in(page, gateway, "overview")
    traffic = page.get_by_role("figure", name="Traffic")
    shows(traffic, "Hit 0")
    for _ in range(3):
        gateway.post(ask())
    shows(traffic, "Hit 3")
    shows(page.get_by_role("figure", name="Hit rate by tier"), "exact 75%")
    heights = [each.bounding_box()["height"] for each in traffic.locator("rect").all()]
    assert round(heights[0] / heights[1], 1) == 3

    traffic.get_by_role("img").press("End")
    shows(traffic, "Miss 0")
    page.keyboard.press("ArrowLeft")
    shows(traffic, "Miss 1")

    gateway.reload(admin_key="another-secret")
    press(page, "1 hour")
    shows(page, "The gateway no longer takes that key.")


def test_a_waterfall_shows_each_attempt_and_a_canary_is_rolled_back(page, start, upstream, new_upstream):
    broken = new_upstream()
    broken.script = lambda turn: turn.reply({"error": {"message": "busy"}}, 503)
    canary = {"share": "100%", "targets": [{"upstream": "next"}]}
    gateway = start(
        upstreams={"main": {"url": upstream.url}, "next": {"url": broken.url}},
        models={"m": {"targets": [{"upstream": "main"}], "canary": canary}},
    )
    request_id = gateway.post(ask()).headers["x-warmgate-request-id"]
    sign_in(page, gateway, "requests")
    press(page, "Details")
    for words in (request_id, "next · 503", "main · 200"):
        shows(page.get_by_role("dialog"), words)

    gateway.post(ask(model=MARKUP))
    shows(page, MARKUP)
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Details").last).to_be_focused()

    page.get_by_role("link", name="Upstreams").click()
    confirm(page, "Roll back")
    shows(page, "an operator asked for it")
    assert gateway.routing()["canary"]["rolled_back"]


def test_a_dead_upstream_shows_and_so_does_a_dead_gateway(page, start, dead_url):
    gateway = start(upstreams={"main": {"url": dead_url}})
    assert gateway.post(ask()).status == 502
    sign_in(page, gateway, "upstreams")
    shows(page.get_by_role("table", name="Health"), "100%")
    gateway.stop()
    page.get_by_role("link", name="Cache").click()
    shows(page, "The gateway does not answer.")


def test_a_similar_hit_marked_wrong_is_not_served_again(page, start):
    gateway = start(cache={"match": "normalized"})
    cached, asked = "What does &amp; mean?", "Hello, what does &amp; mean?"
    gateway.post(ask(cached))
    assert "normalized" in gateway.post(ask(asked)).cache
    sign_in(page, gateway, "similar")
    expect(page.locator(".pair .prose")).to_have_text([asked, cached])
    expect(page.locator("mark")).to_have_text(["Hello"])
    press(page, "Wrong")
    press(page, "Mark as wrong")
    shows(page.get_by_role("article"), "removed")
    assert gateway.post(ask(asked)).cache == MISS


def test_a_purge_takes_only_what_the_filter_names(page, start):
    gateway = start(keys=[{"key": f"key-of-{name}", "tenant": name} for name in "ab"])

    def statuses():
        return [gateway.post(ask(), headers=bearer(f"key-of-{name}")).cache for name in "ab"]

    statuses()
    sign_in(page, gateway, "cache")
    page.get_by_label("Tenant").fill("a")
    press(page, "Purge these")
    press(page.get_by_role("dialog", name="Purge every entry with tenant a?"), "Purge")
    shows(page, "No entry matches")
    assert statuses() == [MISS, HIT]

    page.get_by_label("Tenant").fill("b")
    press(page, "Filter")
    press(page, "Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    confirm(page, "Purge")
    shows(page, "No entry matches")
    assert statuses() == [HIT, MISS]


def test_a_key_is_made_shown_once_rotated_and_revoked(page, gateway):
    def take_secret():
        secret = page.locator(".secret").inner_text()
        press(page, "Close")
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert secret not in page.content()
        return bearer(secret)

    sign_in(page, gateway, "keys")
    press(page, "New key")
    for label, value in (
        ("Name", "报表"),
        ("Models", "m"),
        ("Calls a minute", "600"),
        ("Last day", "2099-01-02"),
    ):
        page.get_by_label(label).fill(value)
    press(page, "Create")
    first = take_secret()
    shows(page.get_by_role("row", name="报表"), "600 calls/min")
    assert gateway.get("/admin/keys", ADMIN).json["keys"][0]["expires"] == "2099-01-02T23:59:59Z"
    assert gateway.post(ask(), headers=first).status == 200

    confirm(page, "Rotate")
    second = take_secret()
    assert [gateway.post(ask(), headers=each).status for each in (first, second)] == [401, 200]
    confirm(page, "Revoke")
    shows(page.get_by_role("row", name="报表"), "revoked")
    assert gateway.post(ask(), headers=second).status == 401


def test_documents_are_listed_searched_and_deleted_by_tenant(page, start):
    if not has_extra():
        missing(MISSING_EXTRA)
    keys = [{"key": f"key-of-{name}", "tenant": name} for name in "ab"]
    gateway = start(keys=keys, documents={"workers": 1})
    for name in "ab":
        with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=f"key-of-{name}") as client:
            store = client.vector_stores.create(name="handbook").id
            file = (f"{name}-退款.txt", f"Refunds of {name} take {MARKUP} days.".encode())
            client.vector_stores.files.upload_and_poll(vector_store_id=store, file=file)
    sign_in(page, gateway, "documents")
    shows(page, "a-退款.txt")
    page.get_by_label("Tenant").select_option("b")
    shows(page, "b-退款.txt")
    page.get_by_label("Question").fill("refunds")
    press(page, "Search")
    expect(page.locator("article .prose")).to_have_text([f"Refunds of b take {MARKUP} days."])
    confirm(page, "Delete")
    shows(page, "The file is deleted.")
    assert [len(gateway.get("/v1/files", bearer(each["key"])).json["data"]) for each in keys] == [1, 0]


def test_the_playground_streams_with_a_callers_key(page, start, upstream):
    gateway = start(keys=[{"key": "key-of-a", "tenant": "a"}])
    sign_in(page, gateway, "playground")
    expect(page.get_by_label("Model")).to_have_value("m")
    page.get_by_label("Message").fill("你好")
    press(page, "Send")
    shows(page, "Give a caller's key")

    upstream.hold()
    page.get_by_label("Caller's key").fill("key-of-a")
    press(page, "Send")
    turn = upstream.next_turn()
    turn.start()
    turn.send(samples.ROLE, samples.word(MARKUP))
    shows(page, MARKUP)
    turn.send(samples.STOP, samples.DONE)
    turn.end()
    shows(page, "First token")
    press(page, "Send")
    shows(page, "hit · exact")

    page.get_by_label("Message").fill("Another")
    press(page, "Send")
    turn = upstream.next_turn()
    press(page, "Stop")
    shows(page, "stopped")
    assert turn.was_hung_up_on()


def test_no_page_is_wider_than_a_phone_and_the_theme_is_kept(page, start):
    long_name = "model-with-a-long-name" + "x" * 100
    gateway = start(
        models={long_name: {"targets": [{"upstream": "main"}]}},
        keys=[{"key": "key-of-a", "tenant": "a"}],
        cache={"match": "normalized"},
    )
    for text in ("Where is my order?", "where is my order"):
        gateway.post(ask(text, long_name), headers=bearer("key-of-a"))
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    sign_in(page, gateway, "overview")
    for name in EMPTY_STATES:
        page.get_by_role("link", name=name, exact=True).click()
        expect(page).to_have_title(re.compile(name))
        expect(page.locator("main").locator("rect, td, .empty").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name

    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 20, 19)")
    press(page, "Light theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 246, 243)")
    expect(page.get_by_role("heading", name="Playground")).to_be_visible()
