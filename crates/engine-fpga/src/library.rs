//! The modules of `rtl/`.

macro_rules! modules {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../rtl/", $name, ".v")))),*] };
}

const MODULES: &[(&str, &str)] = modules!(
    "ob_baud" "ob_beats_to_bytes" "ob_bridge" "ob_bytes_to_beats" "ob_control" "ob_crc"
    "ob_cut" "ob_delay" "ob_divide" "ob_fifo" "ob_frame_receiver" "ob_frame_sender" "ob_float_add" "ob_float_compare"
    "ob_float_divide" "ob_float_finish" "ob_float_fma" "ob_float_from_int" "ob_float_multiply" "ob_float_narrow"
    "ob_float_pack" "ob_float_sqrt" "ob_float_to_int" "ob_float_unpack" "ob_float_whole" "ob_float_widen"
    "ob_memory" "ob_normalise" "ob_quotient" "ob_shift_sticky" "ob_skid" "ob_uart_receiver"
    "ob_uart_transmitter"
);

/// The text of one module, which goes in a file of its name.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source { name: name.into(), text: text.into() }
    }

    pub fn file_name(&self) -> String {
        format!("{}.v", self.name)
    }
}

/// The sources, followed by the modules that they instantiate.
pub fn with_library(mut sources: Vec<Source>) -> Vec<Source> {
    loop {
        let is_missing = |(name, _): &&(&str, &str)| {
            let instance = format!(" {name} ");
            sources.iter().all(|source| source.name != *name)
                && sources.iter().any(|source| source.text.contains(&instance))
        };
        match MODULES.iter().find(is_missing) {
            Some((name, text)) => sources.push(Source::new(*name, *text)),
            None => return sources,
        }
    }
}
