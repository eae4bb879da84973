//! The table of engines. Options, flows, `serve`, `doctor` and reports all read it.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Where a kernel runs. Each variant has the row of [`ENGINES`] at its own position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Engine {
    Cpu,
    Gpu,
    Server,
    ServerGpu,
    Fpga,
}

pub const ENGINES: [Description; 5] = [
    Description {
        engine: Engine::Cpu,
        name: "cpu",
        title: "the cores",
        help: Some("This machine's cores"),
        host: Host::Program,
        driver: Driver::Cores,
    },
    Description {
        engine: Engine::Gpu,
        name: "gpu",
        title: "the GPU",
        help: Some("This machine's GPU, or with --server the server's"),
        host: Host::ChildProcess,
        driver: Driver::OpenCl,
    },
    Description {
        engine: Engine::Server,
        name: "remote",
        title: "the server",
        help: Some("The server's cores"),
        host: Host::Server,
        driver: Driver::Cores,
    },
    Description {
        engine: Engine::ServerGpu,
        name: "remote gpu",
        title: "the GPU of the server",
        help: None,
        host: Host::Server,
        driver: Driver::OpenCl,
    },
    Description {
        engine: Engine::Fpga,
        name: "fpga",
        title: "the FPGA",
        help: Some("Generated hardware: in a simulator, or with --link on a board"),
        host: Host::ChildProcess,
        driver: Driver::Verilog,
    },
];

pub struct Description {
    pub engine: Engine,
    /// What options, flows and reports call it.
    pub name: &'static str,
    /// What sentences call it.
    pub title: &'static str,
    /// Its line under `--engine`. Without one, users reach it by another engine's name and `--server`.
    pub help: Option<&'static str>,
    pub host: Host,
    pub driver: Driver,
}

/// The process in which an engine works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    Program,
    ChildProcess,
    Server,
}

/// What compiles and launches an engine's kernels. `outboard-engines` opens each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Cores,
    OpenCl,
    Verilog,
}

impl Engine {
    pub const COUNT: usize = ENGINES.len();

    pub fn all() -> impl Iterator<Item = Engine> {
        ENGINES.iter().map(|row| row.engine)
    }

    /// The engines outside the program, to which data must be copied.
    pub fn offloaded() -> impl Iterator<Item = Engine> {
        Engine::all().filter(|engine| engine.description().host != Host::Program)
    }

    /// The engines of this machine.
    pub fn local() -> impl Iterator<Item = Engine> {
        Engine::all().filter(|engine| engine.description().host != Host::Server)
    }

    pub fn named(name: &str) -> Option<Engine> {
        Engine::all().find(|engine| engine.name() == name)
    }

    pub fn description(self) -> &'static Description {
        &ENGINES[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    /// The engine of this machine that has the same driver. A client asks a server for an engine by this one's name.
    pub fn local_twin(self) -> Engine {
        let is_twin = |row: &&Description| row.driver == self.description().driver && row.host != Host::Server;
        ENGINES.iter().find(is_twin).map_or(self, |row| row.engine)
    }

    /// What this engine's name means in a run that has a server.
    pub fn with_server(self) -> Engine {
        let takes_over = |row: &&Description| row.help.is_none() && row.engine.local_twin() == self;
        ENGINES.iter().find(takes_over).map_or(self, |row| row.engine)
    }
}

/// The user's choice for a region, from `--engine` or from a flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// Each call goes where it is expected to end first.
    #[default]
    Auto,
    On(Engine),
    Original,
}

impl Placement {
    pub fn name(self) -> &'static str {
        match self {
            Placement::Auto => "auto",
            Placement::On(engine) => engine.name(),
            Placement::Original => "original",
        }
    }

    pub fn all() -> impl Iterator<Item = Placement> {
        [Placement::Auto].into_iter().chain(Engine::all().map(Placement::On)).chain([Placement::Original])
    }

    pub fn named(name: &str) -> Option<Placement> {
        Placement::all().find(|placement| placement.name() == name)
    }

    pub fn engine(self) -> Option<Engine> {
        if let Placement::On(engine) = self { Some(engine) } else { None }
    }
}

impl Serialize for Placement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Placement {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Placement, D::Error> {
        let name = String::deserialize(deserializer)?;
        Placement::named(&name).ok_or_else(|| {
            let is_listed = |own: &Placement| own.engine().is_none_or(|engine| engine.description().help.is_some());
            let known: Vec<&str> = Placement::all().filter(is_listed).map(Placement::name).collect();
            de::Error::custom(format!("`{}` is not one of {}", name.escape_debug(), known.join(", ")))
        })
    }
}

impl Serialize for Engine {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Placement::On(*self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Engine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Engine, D::Error> {
        let placement = Placement::deserialize(deserializer)?;
        placement.engine().ok_or_else(|| de::Error::custom(format!("`{}` is not an engine", placement.name())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_engine_has_its_own_row_and_name() {
        for (position, row) in ENGINES.iter().enumerate() {
            assert_eq!(row.engine as usize, position);
            assert_eq!(Placement::named(row.name), Some(Placement::On(row.engine)));
        }
    }

    #[test]
    fn a_server_takes_over_the_name_of_the_gpu_only() {
        let moved: Vec<Engine> = Engine::all().filter(|engine| engine.with_server() != *engine).collect();
        assert_eq!(moved, [Engine::Gpu]);
        assert_eq!(Engine::Gpu.with_server(), Engine::ServerGpu);
        assert_eq!(Engine::Server.local_twin(), Engine::Cpu);
    }
}
