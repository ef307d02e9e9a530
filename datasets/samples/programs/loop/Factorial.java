class Factorial {
    static long factorial(int n) {
        long product = 1;
        while (n > 1) product *= n--;
        return product;
    }
}
