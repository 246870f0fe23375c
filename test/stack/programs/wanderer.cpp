// Prints a turn rate twenty times a second, made of wall timers, racing threads and random numbers.
#include <chrono>
#include <condition_variable>
#include <fstream>
#include <future>
#include <iostream>
#include <mutex>
#include <random>
#include <thread>

using namespace std::chrono;

int main() {
  std::mutex lock;
  std::condition_variable changed;
  double state = 0;
  auto stir = [&](double value) {
    std::lock_guard guard(lock);
    state = std::sin(3 * state + value);
    changed.notify_all();
  };
  for (unsigned number = 0; number < std::thread::hardware_concurrency(); number++) {
    std::thread([&, number] {
      std::mt19937 generator(std::random_device{}());
      for (auto next = steady_clock::now();; std::this_thread::sleep_until(next += 10ms)) {
        stir(number + generator() % 7 + std::ifstream("/dev/urandom").get());
      }
    }).detach();
  }
  for (;; std::this_thread::sleep_for(50ms)) {
    auto clock =
        std::async([] { return system_clock::now().time_since_epoch().count() % 1000003; });
    stir(static_cast<double>(clock.get()));
    std::unique_lock guard(lock);
    changed.wait_for(guard, 5ms);
    std::cout << state << std::endl;
  }
}
