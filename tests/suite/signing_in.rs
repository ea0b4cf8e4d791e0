//! The form by which a browser signs in, its session, and signing out.

use crate::client::{Response, Served, eventually};
use crate::users::{PAGE, image_path, store_with_rules};

const BROWSER: &str = "Accept: text/html\r\nSec-Fetch-Dest: document";

fn post(served: &Served, headers: &str, form: &str) -> Response {
    let length = form.len();
    served.send(&format!(
        "POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{form}"
    ))
}

fn sign_in(served: &Served) -> String {
    let answer = post(served, BROWSER, "name=ada&password=ada%3Asesame&next=/store/search").has_status(303);
    assert_eq!(answer.header("Location"), Some("/store/search"));
    let (cookie, attributes) = answer.header("Set-Cookie").unwrap().split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly") && attributes.contains("SameSite=Lax"));
    format!("Cookie: {cookie}")
}

#[test]
fn a_session_and_its_passes_end_at_once_with_a_sign_out_or_another_password() {
    let scratch = store_with_rules();
    let served = Served::start(&scratch, "store --users users");
    let cookie = sign_in(&served);
    let image = image_path(&served, &cookie);
    served.get(&image).has_status(200);
    served.get_with("/store/", &cookie).shows(&["Sign out"]);
    post(&served, &cookie, "sign-out=1").has_status(303);
    served.get_with(PAGE, &cookie).has_status(451);
    served.get(&image).has_status(451);

    let cookie = sign_in(&served);
    served.get_with(PAGE, &cookie).has_status(200);
    scratch.write("users", "");
    eventually(|| served.get_with(PAGE, &cookie).status == 451);
}

#[test]
fn another_origin_can_neither_use_a_session_nor_begin_one() {
    let scratch = store_with_rules();
    let served = Served::start(&scratch, "store --users users");
    let cookie = sign_in(&served);
    for (site, destination, status) in [
        ("same-origin", "iframe", 200),
        ("same-site", "empty", 451),
        ("same-site", "iframe", 451),
        ("cross-site", "document", 200),
    ] {
        served
            .get_with(PAGE, &format!("{cookie}\r\nSec-Fetch-Site: {site}\r\nSec-Fetch-Dest: {destination}"))
            .has_status(status);
    }
    post(&served, "Sec-Fetch-Site: same-site", "name=ada&password=ada%3Asesame").has_status(403);
    for next in ["//example.com", "/%5Cexample.com", "/%09/example.com", "https://example.com"] {
        let answer = post(&served, BROWSER, &format!("name=ada&password=ada%3Asesame&next={next}"));
        assert_eq!(answer.header("Location"), Some("/"));
    }
}

#[test]
fn a_browser_gets_the_form_or_a_page_and_never_a_challenge_or_json() {
    let scratch = store_with_rules();
    let served = Served::start(&scratch, "store --users users --token key");
    let form = served
        .navigate("/store/search?text=a")
        .has_status(401)
        .shows(&["type=\"password\"", "value=\"/store/search?text=a\""]);
    assert_eq!(form.header("Www-Authenticate"), None);
    assert!(served.get("/store/").has_status(401).header("Www-Authenticate").is_some());
    post(&served, BROWSER, "name=ada&password=wrong").has_status(401).shows(&["is wrong"]);
    let by_token = post(&served, BROWSER, "password=key").has_status(303);
    let cookie = format!("Cookie: {}", by_token.header("Set-Cookie").unwrap().split(';').next().unwrap());
    served.get_with(PAGE, &cookie).has_status(451);

    let served = Served::start(&scratch, "store --token key");
    let challenge = served.navigate("/store/").has_status(401).shows(&["<h1>"]);
    assert!(challenge.header("Www-Authenticate").is_some());
    post(&Served::start(&scratch, "store"), BROWSER, "").has_status(405).shows(&["<h1>"]);
}
