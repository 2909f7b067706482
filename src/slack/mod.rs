//! The Slack door: cards, App Home and `/gate`, over Socket Mode.
//!
//! It watches the records and makes Slack match them, so nothing that admits or settles a write ever waits for it.

mod acts;
mod agenda;
mod board;
mod cards;
mod channels;
mod commands;
mod courier;
mod desk;
mod home;
mod people;
mod socket;

use std::sync::Arc;

use futures::{Stream, StreamExt};

pub use crate::slack_api::{Api, Credentials, Error, Method, require_internal};
use crate::{engine::Records, gate::Settings, outbound::Outbound};

/// How many envelopes may wait for a turn. Past that, they are acknowledged and dropped.
const BACKLOG: usize = 256;

#[derive(Clone, PartialEq)]
pub struct Setup {
    pub settings: Arc<Settings>,
    /// Without credentials the door still runs, so that each request shows why it has no card.
    pub credentials: Result<Credentials, String>,
}

/// Serves the latest setup, until there are no more.
pub async fn run(records: Records, outbound: Outbound, mut setups: impl Stream<Item = Setup> + Unpin) {
    let mut current = setups.next().await;
    while let Some(setup) = current {
        let changed = async {
            loop {
                match setups.next().await {
                    Some(same) if same == setup => {}
                    other => return other,
                }
            }
        };
        current = tokio::select! {
            next = changed => next,
            () = serve(&records, &outbound, &setup), if setup.settings.slack.enabled => None,
        };
    }
}

async fn serve(records: &Records, outbound: &Outbound, setup: &Setup) {
    let (api, settings) = (&Api::new(outbound.clone(), setup.credentials.clone()), &*setup.settings);
    let board = &board::Board::default();
    let courier = &courier::Courier::load(api, records, settings, board).await;
    let home = &home::Home::new(api, settings, board);
    let desk = desk::Desk { api, records, settings, board, courier, home, people: people::People::new(api, settings) };
    let (inbox, envelopes) = tokio::sync::mpsc::channel(BACKLOG);
    tokio::join!(board.follow(records), courier.run(), home.run(), desk.run(envelopes), socket::listen(api, inbox));
}
