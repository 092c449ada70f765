//! What the node and the toll refuse, and what they must not lose.

mod blocks;
mod other_clients;
mod replies;
mod saving;
mod toll;
mod web_pages;
