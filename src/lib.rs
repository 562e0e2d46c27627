mod api;
mod fit;
mod model;
mod planner;
mod provider;
mod state;
