//! A loopback port, served by one thread per connection.

use std::io::{self, ErrorKind, Read};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Outcome, Request, Response, Server};

const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
const STOP_CHECK: Duration = Duration::from_millis(100);

type Service = fn(&Server, &Request) -> Outcome;

pub struct Listener {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(port: u16, server: &Arc<Server>, service: Service) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let address = socket.local_addr()?;
        let stopped = Arc::new(AtomicBool::new(false));
        let shared = (Arc::clone(server), Arc::clone(&stopped));
        let thread = thread::Builder::new().spawn(move || {
            for stream in socket.incoming() {
                let (server, stopped) = shared.clone();
                if stopped.load(Ordering::SeqCst) {
                    break;
                }
                // A connection that cannot be served is closed, which is all that its client can be told.
                let served = stream.and_then(|stream| {
                    thread::Builder::new().spawn(move || serve(&stream, &server, service, &stopped))
                });
                if served.is_err() {
                    thread::sleep(STOP_CHECK);
                }
            }
        })?;
        Ok(Self {
            address,
            stopped,
            thread: Some(thread),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Only a connection wakes the accepting thread.
        if TcpStream::connect(self.address).is_ok() {
            _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

fn serve(
    mut stream: &TcpStream,
    server: &Server,
    service: Service,
    stopped: &AtomicBool,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(IDLE_TIMEOUT))?;
    stream.set_write_timeout(Some(IDLE_TIMEOUT))?;
    let request = Request::read(stream, stream);
    stream.set_read_timeout(Some(STOP_CHECK))?;
    match request.map(|request| service(server, &request)) {
        Ok(Outcome::Respond(response)) => response.write(stream),
        Ok(Outcome::Close) => Ok(()),
        Ok(Outcome::Hang) => {
            while !stopped.load(Ordering::SeqCst) {
                match stream.read(&mut [0; 256]).map_err(|error| error.kind()) {
                    Ok(1..)
                    | Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                    }
                    Ok(0) | Err(_) => break,
                }
            }
            Ok(())
        }
        Err(status) => {
            Response::error(status).write(stream)?;
            // Closing over unread bytes would reset the connection and lose the response.
            stream.shutdown(Shutdown::Write)?;
            io::copy(&mut stream, &mut io::sink()).map(drop)
        }
    }
}
