//! A conversation that outgrows its model.

use serde_json::json;

use super::{reason, refusing, tokens};
use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{answer, message_in, status_text, streamed_answer};
use crate::support::model::{APIS, Script, Stop, USAGE};
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::shop::{Shop, calling};

const TOO_LONG: &str = "prompt is too long: 214431 tokens > 200000 maximum";

async fn talk(rig: &Rig, turns: usize) {
    for turn in 1..=turns {
        rig.caller.send(message_in("long", &format!("Turn {turn}"))).await;
    }
}

fn questions(rig: &Rig) -> Vec<String> {
    let dialogue = rig.model.last_call().dialogue();
    dialogue.iter().filter_map(|said| said.strip_prefix("user: Turn ")).map(String::from).collect()
}

#[tokio::test]
async fn the_oldest_exchanges_are_dropped_until_it_fits_and_the_refusals_are_free() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        talk(&shop, 8).await;
        shop.price_tokens(1, 0).await;
        for script in [refusing(400, TOO_LONG), refusing(400, TOO_LONG), calling("ask_nobody")] {
            shop.model.next(script);
        }
        let task = shop.caller.send(message_in("long", "Turn 9")).await;

        assert_state(&task, "COMPLETED");
        // The second step did not start over.
        assert_eq!(
            (questions(&shop), shop.model.calls().len()),
            (["6", "7", "8", "9"].map(String::from).into(), 8 + 4)
        );
        assert_eq!(shop.tenant.charges().await.pop(), Some(RUN_FEE + 2 * USAGE.0));
    }
}

#[tokio::test]
async fn a_message_that_is_too_long_by_itself_fails_and_the_conversation_goes_on_whole() {
    let rig = Rig::llm().await;
    talk(&rig, 2).await;
    rig.model.always(refusing(400, TOO_LONG));
    let task = rig.caller.send(message_in("long", "Turn huge")).await;
    assert_has(status_text(&task), "too long for the model");
    assert_eq!((questions(&rig), tokens(&task)), (vec!["huge".to_owned()], [0, 0]));

    rig.model.next(Script::says("Fine."));
    assert_state(&rig.caller.send(message_in("long", "Turn 3")).await, "COMPLETED");
    assert_eq!(questions(&rig), ["1", "2", "3"]);
}

#[tokio::test]
async fn a_conversation_that_leaves_no_room_for_the_answer_makes_room_once() {
    let rig = Rig::llm().await;
    talk(&rig, 4).await;
    let crowded = || Script::says("The dose").usage(504, 8).stops(Stop::OutputLimit);
    rig.model.next(crowded());
    let params = json!({"message": message_in("long", "Turn 5")});
    let events = rig.caller.stream("SendStreamingMessage", params).await.rest().await;
    assert_eq!(streamed_answer(&events), "Hello there.");
    assert_eq!(questions(&rig), ["4", "5"]);

    rig.model.always(crowded());
    let task = rig.caller.send(message_in("long", "Turn 6")).await;
    assert_eq!((reason(&task), answer(&task).as_str(), tokens(&task)[1]), ("OUTPUT_LIMIT", "The dose", 16));
    assert_has(status_text(&task), "filled the model's context");

    // A server with a lower cap of its own is not asked again.
    rig.model.always(Script::says("The dose").usage(900, 4096).stops(Stop::OutputLimit));
    assert_eq!(tokens(&rig.caller.send(message_in("long", "Turn 7")).await)[1], 4096);
}
