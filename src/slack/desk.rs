//! Receives clicks, dialogs, commands and events, and establishes who acts on what before anything is done.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{
    Api, Error, Method,
    agenda::notice_name,
    board::Board,
    cards::{self, Act, Aim},
    courier::Courier,
    home::Home,
    people::{People, Person},
    socket::Envelope,
};
use crate::{
    engine::Records,
    gate::{Choice, Occasion, Settings},
};

const AT_ONCE: usize = 32;
/// Slack wants its acknowledgement within three seconds.
const REPLY_WITHIN: Duration = Duration::from_millis(2500);
const SLOW: &str = "This is taking a while. The card, App Home or /gate status will show how it ended.";
/// A click can overtake the answer to the post that made its card.
const OVERTAKING: (usize, Duration) = (40, Duration::from_millis(25));

pub struct Desk<'a> {
    pub api: &'a Api,
    pub records: &'a Records,
    pub settings: &'a Settings,
    pub board: &'a Board,
    pub courier: &'a Courier<'a>,
    pub home: &'a Home<'a>,
    pub people: People<'a>,
}

/// A press of a button. A dialog carries it along, so that everything is checked again when that is sent.
#[derive(Serialize, Deserialize)]
struct Click {
    act: Act,
    aim: Aim,
    /// The channel and `ts` of its card. Nothing for App Home.
    card: Option<(String, String)>,
}

pub fn text<'a>(payload: &'a Value, pointer: &str) -> &'a str {
    payload.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn refusal(user: &str, error: &anyhow::Error) -> String {
    tracing::info!(user, error = format!("{error:#}"), "refused something from Slack");
    format!("Nothing was done: {error:#}.")
}

/// Replies with the work's result, or with `slow` if that is late. Either way the work is finished.
async fn reply_in_time(reply: oneshot::Sender<Value>, slow: Value, work: impl Future<Output = Option<Value>>) {
    let mut work = std::pin::pin!(work);
    match tokio::time::timeout(REPLY_WITHIN, &mut work).await {
        Ok(answer) => drop(answer.map(|answer| reply.send(answer))),
        Err(_) => {
            let _ = reply.send(slow);
            work.await;
        }
    }
}

impl Desk<'_> {
    pub async fn run(&self, mut envelopes: mpsc::Receiver<Envelope>) {
        let envelopes = futures::stream::poll_fn(|context| envelopes.poll_recv(context));
        envelopes.for_each_concurrent(AT_ONCE, |envelope| self.receive(envelope)).await;
    }

    async fn receive(&self, Envelope { kind, payload, reply }: Envelope) {
        let user = text(&payload, "/user/id");
        match (kind.as_str(), text(&payload, "/type")) {
            ("interactive", "block_actions") => {
                drop(reply);
                let refused = self.click(&payload).await.err().map(|error| refusal(user, &error));
                self.tell(user, &payload, refused).await;
            }
            ("interactive", "view_submission") => {
                let work = async { Some(cards::in_dialog(&refusal(user, &self.submit(&payload).await.err()?))) };
                reply_in_time(reply, cards::in_dialog(SLOW), work).await;
            }
            ("slash_commands", _) => {
                let refused = |error| vec![cards::sentence(&refusal(text(&payload, "/user_id"), &error))];
                let work = async { Some(cards::reply(self.command(&payload).await.unwrap_or_else(refused))) };
                reply_in_time(reply, cards::reply(vec![cards::sentence(SLOW)]), work).await;
            }
            ("events_api", _) if text(&payload, "/event/type") == "app_home_opened" => {
                drop(reply);
                if text(&payload, "/event/tab") == "home" {
                    self.show_home(text(&payload, "/event/user"), None).await;
                }
            }
            _ => {}
        }
    }

    async fn show_home(&self, user: &str, refused: Option<String>) {
        match self.people.approver(user).await {
            Ok(_) => self.home.welcome(user, refused),
            Err(error) => self.home.turn_away(user, &format!("There is nothing to show: {error:#}.")).await,
        }
    }

    /// Tells the person, and nobody else, why their click did nothing.
    async fn tell(&self, user: &str, payload: &Value, refused: Option<String>) {
        match (text(payload, "/container/channel_id"), refused) {
            ("", refused) => self.show_home(user, refused).await,
            (_, None) => {}
            (channel, Some(why)) => {
                let mut arguments = cards::whisper(&why).addressed(channel);
                arguments["user"] = user.into();
                arguments["thread_ts"] = match (&payload["message"]["thread_ts"], &payload["message"]["ts"]) {
                    (thread, own) if thread != own => thread.clone(),
                    _ => Value::Null,
                };
                if let Err(error) = self.api.call(Method::WHISPER, arguments).await {
                    tracing::warn!(%error, "cannot tell a Slack user why their click did nothing");
                }
            }
        }
    }

    async fn click(&self, payload: &Value) -> anyhow::Result<()> {
        let button = &payload["actions"][0];
        let click = Click {
            act: Act::deserialize(&button["action_id"]).ok().context("the gate does not know this button")?,
            aim: serde_json::from_str(text(button, "/value")).ok().context("this button names no request")?,
            card: (text(payload, "/view/type") != "home").then(|| {
                (text(payload, "/container/channel_id").into(), text(payload, "/container/message_ts").into())
            }),
        };
        let (person, id) = (self.admit(text(payload, "/user/id"), &click).await?, &click.aim.id);
        let dialog = match click.act {
            Act::Approve => return self.decide(&person, id, Choice::Approved, "").await,
            Act::Resume => return self.resume(&person, id).await,
            Act::Unfreeze => return self.unfreeze(&person, id).await,
            Act::Deny => cards::deny_dialog(&self.rehearse(&person, id, Choice::Denied).await?, json!(click)),
            Act::Grant => cards::grant_dialog(&self.rehearse(&person, id, Choice::Approved).await?, json!(click)),
        };
        self.api.call(Method::OPEN_DIALOG, json!({"trigger_id": payload["trigger_id"], "view": dialog})).await?;
        Ok(())
    }

    async fn submit(&self, payload: &Value) -> anyhow::Result<()> {
        let view = &payload["view"];
        let click: Click =
            serde_json::from_str(text(view, "/private_metadata")).ok().context("the gate does not know this dialog")?;
        let (person, form) = (self.admit(text(payload, "/user/id"), &click).await?, cards::Form(view));
        match click.act {
            Act::Deny => self.decide(&person, &click.aim.id, Choice::Denied, form.reason()).await,
            Act::Grant => self.approve_and_grant(&person, &click.aim.id, form.bounds()?).await,
            _ => bail!("this button has no dialog"),
        }
    }

    /// The person, if they may act, the click is for this cluster, and it came from the gate's own card in an internal channel.
    async fn admit(&self, user: &str, click: &Click) -> anyhow::Result<Person> {
        let here = Aim::new(&self.settings.cluster_name, &click.aim.id);
        ensure!(
            click.aim == here,
            "this click is for the cluster {:?}, but Slack delivered it to another. Each cluster needs its own Slack \
             app; until then, click again or use the CLI",
            click.aim.cluster
        );
        let Some((channel, ts)) = &click.card else { return self.people.approver(user).await };
        // In this order, so that a stranger's clicks cannot use up the calls that an approver's need.
        let person = self.people.approver(user).await?;
        let cleared = self.courier.clearances.for_click(self.api, channel).await;
        if matches!(cleared, Err(Error::NotInternal { .. })) {
            self.courier.review(channel);
        }
        cleared?;
        self.require_own_card(click, channel, ts).await?;
        Ok(person)
    }

    async fn require_own_card(&self, click: &Click, channel: &str, ts: &str) -> anyhow::Result<()> {
        let id = &click.aim.id;
        let (name, stored) = match click.act {
            Act::Resume => (notice_name(Occasion::Stop, id), None),
            Act::Unfreeze => (notice_name(Occasion::Freeze, id), None),
            _ => (id.clone(), self.request(id).await?.status.slack),
        };
        for _ in 0..OVERTAKING.0 {
            match self.courier.delivery(&name).or(stored.clone()).filter(|card| card.is_posted()) {
                Some(card) if (card.channel.as_str(), card.ts.as_str()) == (channel, ts) => return Ok(()),
                Some(_) => {
                    // A post whose answer was lost leaves a twin that nothing keeps up to date.
                    self.courier.replace(channel, ts, &cards::superseded()).await?;
                    bail!("this is a stray copy of the card; use the later one");
                }
                None => tokio::time::sleep(OVERTAKING.1).await,
            }
        }
        bail!("the gate no longer follows this card; App Home shows what is open")
    }
}
