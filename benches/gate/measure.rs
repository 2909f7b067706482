//! Clocks, process counters and tables.

use std::{process::Child, time::Duration};

/// The same numbers for the same `stream` and `BENCH_SEED`.
pub fn random(stream: &str) -> fastrand::Rng {
    let seed = std::env::var("BENCH_SEED").unwrap_or_default();
    let digest = blastgate::gate::text::sha256_hex(format!("{seed} {stream}").as_bytes());
    fastrand::Rng::with_seed(u64::from_str_radix(&digest[..16], 16).unwrap())
}

/// A child that ends with the part that started it.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn free_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

fn megabytes(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// In megabytes, the program's own pages included.
pub fn resident(pid: u32) -> f64 {
    megabytes(pid, "VmRSS:").unwrap()
}

/// The part of that which is mapped from files, and which the kernel can take back at will.
pub fn mapped(pid: u32) -> f64 {
    megabytes(pid, "RssFile:").unwrap()
}

/// The most that has been resident, unless the process has ended.
pub fn peak(pid: u32) -> Option<f64> {
    megabytes(pid, "VmHWM:")
}

pub fn reset_peak(pid: u32) {
    std::fs::write(format!("/proc/{pid}/clear_refs"), "5").unwrap();
}

pub fn size(bytes: usize) -> String {
    match bytes as f64 / 1e3 {
        kilobytes @ ..10.0 => format!("{kilobytes:.1} kB"),
        kilobytes @ ..1e3 => format!("{kilobytes:.0} kB"),
        kilobytes => format!("{:.1} MB", kilobytes / 1e3),
    }
}

/// The time that a process has spent on a CPU, in all its threads.
pub fn cpu_time(pid: u32) -> Duration {
    // Linux counts user and system time in hundredths of a second, in fields 14 and 15.
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let ticks: u64 =
        stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).map(|n| n.parse::<u64>().unwrap()).sum();
    Duration::from_millis(10 * ticks)
}

#[derive(Default)]
pub struct Timings(pub Vec<Duration>);

impl Timings {
    pub fn percentile(&self, percent: usize) -> Duration {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() - 1) * percent / 100]
    }

    pub fn median_ms(&self) -> f64 {
        self.percentile(50).as_secs_f64() * 1e3
    }

    /// The cells for the median and the 95th percentile.
    pub fn cells(&self) -> String {
        format!("{:.2?} | {:.2?}", self.percentile(50), self.percentile(95))
    }
}

/// Starts a Markdown table, so that a result can be pasted into the manual.
pub fn table(title: &str, headings: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", headings.join(" | "), " --- |".repeat(headings.len()));
}
