//! The users of an htpasswd file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use warcstore_format::Result;
use warcstore_format::lines::{MAX_LIST_BYTES, TextFile, as_mistake, without_comment};
use warcstore_rules::PUBLIC;

const REMEMBERED_SIGN_INS: usize = 4096;

type Hashes = HashMap<String, String>;

pub(crate) struct Users {
    path: PathBuf,
    /// `None` while the file cannot be read.
    hashes: RwLock<Option<Hashes>>,
    /// bcrypt is slow on purpose, and a browser sends the password with every request. Each key is the hash of a
    /// stored hash and the password that has matched it.
    matched: Cache<[u8; 32], ()>,
    /// Guesses are tried one at a time, so that they cannot take every core.
    turn: Arc<Semaphore>,
}

fn read(path: &Path) -> Result<Hashes> {
    let file = TextFile::open(path, MAX_LIST_BYTES)?;
    let mut hashes = Hashes::new();
    for line in file.lines() {
        let line = line?;
        let mut parts = without_comment(line.text).split(':');
        let name = parts.next().unwrap_or_default();
        let hash = parts.next().unwrap_or_default();
        let mistake = if name.is_empty() || hash.parse::<bcrypt::HashParts>().is_err() {
            "it is not NAME:HASH with a bcrypt hash, which `htpasswd -B` writes"
        } else if name == PUBLIC {
            "no user may be named `public`, which stands for whoever has not signed in"
        } else if hashes.insert(name.to_owned(), hash.to_owned()).is_some() {
            "an earlier line has the same name"
        } else {
            continue;
        };
        return Err(file.fault_in(line.number, mistake));
    }
    Ok(hashes)
}

impl Users {
    pub fn open(path: &Path) -> Result<Users> {
        let matched = Cache::new(REMEMBERED_SIGN_INS);
        let turn = Arc::new(Semaphore::new(1));
        Ok(Users {
            path: path.to_owned(),
            hashes: Some(read(path).map_err(as_mistake)?).into(),
            matched,
            turn,
        })
    }

    /// Reads the file again. While it cannot be read, nobody can sign in.
    pub fn refresh(&self) -> Result<()> {
        let reading = read(&self.path);
        let mut hashes = self.hashes.write();
        *hashes = None;
        reading.map(|read| *hashes = Some(read))
    }

    pub fn is_readable(&self) -> bool {
        self.hashes.read().is_some()
    }

    pub fn hash_of(&self, name: &str) -> Option<String> {
        self.hashes.read().as_ref()?.get(name).cloned()
    }

    pub async fn admits(&self, name: &str, password: Vec<u8>) -> bool {
        // An unknown name is tried against another's hash, so that the time taken does not tell which names exist.
        let known_and_hash = |hashes: &Hashes| {
            Some((hashes.contains_key(name), hashes.get(name).or(hashes.values().next())?.clone()))
        };
        let (is_known, hash) = self.hashes.read().as_ref().and_then(known_and_hash).unwrap_or_default();
        let key = Sha256::new().chain_update(&hash).chain_update(&password).finalize().into();
        let is_remembered = || is_known && self.matched.get::<[u8; 32]>(&key).is_some();
        if is_remembered() {
            return true;
        }
        let turn = Arc::clone(&self.turn).acquire_owned().await;
        let verify = move || (bcrypt::verify(password, &hash).unwrap_or(false), turn).0;
        let is_right =
            is_remembered() || (tokio::task::spawn_blocking(verify).await.unwrap_or(false) && is_known);
        if is_right {
            self.matched.insert(key, ());
        }
        is_right
    }
}
