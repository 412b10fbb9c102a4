// Rust names and types.
use std::io::stdin;
use std::sync::atomic::{AtomicU32, Ordering};

pub mod shop {
    pub struct Order {
        pub id: u64,
        pub customer: &'static str,
        pub discount: Option<i16>,
        pub next: Option<&'static u8>,
        pub pair: (u8, f32),
    }

    pub static FIRST: Order = Order {
        id: 7,
        customer: "Ada",
        discount: Some(-5),
        next: None,
        pair: (1, 2.5),
    };
}

static COUNT: AtomicU32 = AtomicU32::new(40);

extern "C" {
    fn prctl(option: i32, ...) -> i32;
}

fn main() {
    const PR_SET_PTRACER: i32 = 0x5961_6d61;
    unsafe { prctl(PR_SET_PTRACER, -1_i64) };
    COUNT.fetch_add(2, Ordering::SeqCst);
    eprintln!("{:p}", &shop::FIRST);
    println!("ready");
    stdin().read_line(&mut String::new()).unwrap();
}
