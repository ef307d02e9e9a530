class Digits {
    static int digits(int n) {
        int count = 1;
        for (; n >= 10; n /= 10) count++;
        return count;
    }
}
