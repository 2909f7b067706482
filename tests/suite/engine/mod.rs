//! The engine in one process: the default policy, a store in memory and a toy domain.

mod approving;
mod floods;
mod fuzz;
mod intake;
mod jobs;
mod repeats;
mod sealing;
mod settling;
mod toy;
mod undo;
mod world;
