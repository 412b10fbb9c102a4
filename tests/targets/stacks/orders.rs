//! Threads that wait in the ways of Rust's library, below generics and closures.
use std::sync::{mpsc, Mutex};
use std::{io, thread};

static TILL: Mutex<u32> = Mutex::new(0);

struct Queue<Item>(mpsc::Receiver<Item>);

impl<Item> Queue<Item> {
    #[inline(never)]
    fn take(&self) -> Option<Item> {
        self.0.recv().ok()
    }
}

fn main() -> io::Result<()> {
    let (_sender, receiver) = mpsc::channel::<String>();
    let _held = TILL.lock();
    thread::spawn(move || Queue(receiver).take());
    thread::spawn(|| TILL.lock().is_ok());
    thread::spawn(thread::park);
    println!("ready");
    io::stdin().read_line(&mut String::new()).map(drop)
}
